"""Graph edits, pattern passes, lowering and extraction."""
