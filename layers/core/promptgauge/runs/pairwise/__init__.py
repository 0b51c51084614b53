"""Comparing two runs by preference, as a job of its own."""
