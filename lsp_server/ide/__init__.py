"""The workspace, its snapshots, and the editor queries over them, as plain records."""
