"""Finds nodes and tensors again in a model that was edited, optimized or quantized. Nothing is run.

`pairing` is the way in, for `diff` and `drift` alike. It matches node for node (`nodes`), in models that are
seen without the nodes that only round (`plain`), by what survives such changes (`roles`). From those pairs,
`tensors` lists leads across fused nodes, among which names or a run's values can decide.
"""
