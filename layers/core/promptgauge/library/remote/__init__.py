"""Works with a deployment, through its API."""
