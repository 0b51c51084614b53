"""Runs, comparisons and sweeps in a terminal."""
