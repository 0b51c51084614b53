"""Accounts, plans, settings and jobs."""
