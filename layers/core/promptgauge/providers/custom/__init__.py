"""The user's own code as a model: a function, script, command or HTTP service."""
