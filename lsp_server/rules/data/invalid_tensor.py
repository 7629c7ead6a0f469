"""A stored tensor has a negative size or no valid element type, or a sparse tensor's parts disagree.

A sparse tensor needs a flat list of values and one index, or one row of coordinates, for each. The indices
must lie within its shape; they are read with the weights, so `--no-weights` skips that part. Such tensors
come from scripts that fill in protos directly.
"""

import math
from collections.abc import Iterator

import numpy as np
from onnx import SparseTensorProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes, limits
from lsp_server.model.index import Model
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule
from lsp_server.rules.stored import Stored, readable_chunks

_LARGEST_INDEX = 2**63 - 1


def check(context: Context) -> Iterator[Offence]:
    for stored in context.maybe_damaged:
        checkpoint()
        if dtypes.dtype_name(dtype := stored.tensor.data_type) is None:
            message = f"{stored.label} has the element type {dtype}, which ONNX does not define"
            yield Offence(message, stored.site, stored.name)
        elif fault := _shape_fault(stored):
            yield Offence(
                f"{stored.label} {fault}", stored.site, stored.name, severity=stored.severity_of_damage
            )


def scan(context: Context) -> Iterator[Offence]:
    for stored in context.maybe_damaged:
        if not (stored.sparse and stored.value) or _sparse_misfit(stored.sparse):
            continue
        if (index := _stray_index(context.model, stored.sparse)) is not None:
            message = f"{stored.label} has the index {index}, which lies outside {list(stored.sparse.dims)}"
            is_read = stored.severity_of_damage is Severity.ERROR
            severity = context.severity_from((1, 24)) if is_read else Severity.WARNING
            yield Offence(message, stored.site, stored.name, severity=severity)


def _shape_fault(stored: Stored) -> str | None:
    if (size := min(stored.shape, default=0)) < 0:
        return f"has a size of {size} in its shape, but a stored tensor's sizes are fixed"
    return _sparse_misfit(stored.sparse) if stored.sparse and stored.value else None


def _sparse_misfit(sparse: SparseTensorProto) -> str | None:
    values, indices = list(sparse.values.dims[:8]), list(sparse.indices.dims[:8])
    if min(sparse.dims, default=0) < 0 or len(sparse.dims) > limits.RANK.most:
        return "stands for an impossible shape"
    if len(values) != 1:
        return f"has the shape {values}, but must be flat"
    if values != [0] and indices not in (values, [*values, len(sparse.dims)]):
        return f"has {values[0]:,} entries, but its indices have the shape {indices}"
    return None


def _stray_index(model: Model, sparse: SparseTensorProto) -> int | None:
    if sparse.indices.data_type not in dtypes.INTEGERS or not sparse.dims:
        return None
    is_flat = len(sparse.indices.dims) == 1
    bounds = np.array([min(math.prod(sparse.dims), _LARGEST_INDEX)] if is_flat else sparse.dims)
    done = 0
    for chunk in readable_chunks(model, sparse.indices):
        indices = chunk.astype(np.int64)
        stray = indices[(indices < 0) | (indices >= bounds[np.arange(done, done + len(chunk)) % len(bounds)])]
        if len(stray):
            return int(stray[0])
        done += len(chunk)
    return None


RULE = Rule(RulePage("invalid-tensor", Severity.ERROR, __doc__), check, scan)
