"""Checks that need no judge."""
