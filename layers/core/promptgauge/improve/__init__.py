"""Makes an output or a prompt better. A sweep retries one prompt with a judge's feedback."""
