"""A narrow table and a blob store, on a laptop and on AWS."""
