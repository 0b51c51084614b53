"""Searches for a better prompt on some of the cases, and keeps the rest back to test it."""
