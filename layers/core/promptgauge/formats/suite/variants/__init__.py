"""Prompts and providers, made into variants that are safe to store."""
