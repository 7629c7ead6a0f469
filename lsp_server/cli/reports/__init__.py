"""The forms in which `check` writes its diagnostics."""
