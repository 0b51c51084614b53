"""Checks on what an agent did: its tool calls, its steps and its spans."""
