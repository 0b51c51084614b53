"""The runner, and what it does before and after a run."""
