"""What is stored, and under which keys. Written once, over the backends."""
