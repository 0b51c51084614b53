"""What takes a job from step to step: a thread on a laptop, or Step Functions."""
