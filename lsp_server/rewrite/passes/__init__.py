"""The built-in passes. Each is a function that works on a `Run`."""
