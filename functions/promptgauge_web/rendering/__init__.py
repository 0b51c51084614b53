"""What is sent back: pages, redirects and static files."""
