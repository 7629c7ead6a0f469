"""The pass `simplify`: the same results and the same interface from fewer nodes."""
