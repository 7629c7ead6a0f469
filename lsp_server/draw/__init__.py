"""Graph drawings, as DOT."""
