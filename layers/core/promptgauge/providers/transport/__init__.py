"""HTTP for model calls."""
