"""Finds a tensor again in a model that was renamed, optimized, quantized or converted. Nothing is run."""

from lsp_server.model.matching.matcher import Lead, TensorMatcher

__all__ = ["Lead", "TensorMatcher"]
