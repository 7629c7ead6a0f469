"""The editor's queries over a snapshot of the workspace. They answer with plain records."""
