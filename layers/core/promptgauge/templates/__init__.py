"""Fills in prompts and other templates."""
