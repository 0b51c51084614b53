"""What is asked: cases, prompts, models and calls."""
