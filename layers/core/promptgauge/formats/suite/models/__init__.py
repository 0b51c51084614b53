"""Providers and judges, made into models that are safe to store."""
