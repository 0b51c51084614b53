"""Runs that take a sample, stop once they are settled, or race their variants."""
