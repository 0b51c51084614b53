"""What a browser sends: addresses, forms and files."""
