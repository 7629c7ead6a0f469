"""Runs models in onnxruntime, on inputs that depend only on their names and sizes."""

import zlib

import numpy as np
import onnxruntime


def outputs_of(model, size=2, feeds=None):
    """`model` is a path or a proto. Every dynamic axis gets `size`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    source = model.SerializeToString() if hasattr(model, "SerializeToString") else str(model)
    session = onnxruntime.InferenceSession(source, options)
    made = {entry.name: _values(entry, size) for entry in session.get_inputs()}
    return session.run(None, made | (feeds or {}))


def _values(entry, size):
    shape = [dim if isinstance(dim, int) else size for dim in entry.shape]
    dtype = {"float": "float32"}.get(name := entry.type[len("tensor(") : -1], name)
    return np.asarray(np.random.default_rng(zlib.crc32(entry.name.encode())).normal(size=shape)).astype(dtype)
