"""Runs two versions of a model in onnxruntime, to show that a rewrite kept the results."""
