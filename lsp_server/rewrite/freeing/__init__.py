"""Frees the sizes that an export baked into a graph: in all of its nodes, or in none."""
