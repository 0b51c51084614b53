"""Makes a transcript of what an app returns or logs."""
