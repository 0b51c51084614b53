"""The parts that the web app and the HTML report share."""
