"""The abstract interpreter: what the statements and expressions of Python do to what we know."""
