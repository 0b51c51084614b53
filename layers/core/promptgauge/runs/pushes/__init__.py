"""Runs that were made on another machine. They are data here: nothing in them is ever run."""
