"""Tests and dataset rows, made into cases."""
