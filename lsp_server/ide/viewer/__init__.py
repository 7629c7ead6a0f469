"""The tensor viewer: the values of a weight, an attribute or a run, a window at a time."""
