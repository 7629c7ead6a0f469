"""Completion in Python: what its calls and paths look like while they are being typed."""
