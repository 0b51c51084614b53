"""Replies that have been paid for once."""
