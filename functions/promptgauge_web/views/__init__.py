"""Gathers what the larger pages show."""
