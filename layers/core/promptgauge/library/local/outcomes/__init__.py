"""A finished run: its comparison, its gate and its reports."""
