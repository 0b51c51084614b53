"""Results files, read back as runs."""
