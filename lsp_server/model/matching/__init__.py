"""Finds nodes and tensors again in a model that was edited, optimized or quantized. Nothing is run.

`roles` knows what survives such changes, and `plain` shows a model without the nodes that only round.
`tensors` lists leads across fused nodes, among which a run's values can decide. `pairing` matches two models
by their structure alone: node for node where it can, and by those leads where nodes were fused.
"""

from lsp_server.model.matching.tensors import Lead, TensorMatcher

__all__ = ["Lead", "TensorMatcher"]
