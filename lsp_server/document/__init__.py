"""One version of a model with its findings and its text, and the rules and settings that judge it."""
