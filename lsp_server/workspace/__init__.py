"""Finds a workspace's files and checks them: once for the command line, or live for an editor."""
