"""What comes of it: runs, results, summaries and verdicts."""
