"""Frees the sizes that an export baked into Reshape nodes: in all of them, or in none."""
