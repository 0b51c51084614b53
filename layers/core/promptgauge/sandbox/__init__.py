"""Runs users' JavaScript, Python and patterns, under limits."""
