"""What the target runtime cannot run."""
