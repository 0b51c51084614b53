"""Runs suites in this process, and keeps them in the data folder."""
