"""Suite files, flags and Python objects, read into an evaluation."""
