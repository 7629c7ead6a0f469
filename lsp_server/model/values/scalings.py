"""The numbers by which a node writes or reads quantized integers, and how two sets of them differ."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lsp_server.base.errors import OnnxLspError
from lsp_server.model import dtypes
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.model.reachability import reach
from lsp_server.model.values.quantization import Quantization
from lsp_server.model.values.stored import stored_tensor

_FARTHEST_ORIGIN = 16
_FLOAT16_ROUNDING = 1e-3

Numbers = NDArray[Any] | Value
"""A parameter's elements, or the output of DynamicQuantizeLinear that it is."""


class Scaling(NamedTuple):
    """A parameter that is not known is None."""

    scale: Numbers | None
    zero_point: Numbers | None

    def mismatches(self, other: "Scaling") -> Iterator[tuple[str, Numbers, Numbers]]:
        """The name of each parameter that is known to differ, with what it is here and in the other."""
        for name, own, theirs in zip(("scale", "zero point"), self, other, strict=True):
            if own is not None and theirs is not None and not _same(own, theirs):
                yield name, own, theirs


def scaling_of(model: Model, quantization: Quantization) -> Scaling:
    scale, zero_point = quantization.scale, quantization.zero_point
    return Scaling(
        _numbers(model, scale) if scale else None,
        _numbers(model, zero_point) if zero_point else np.zeros(1, int),
    )


def origin_of(value: Value, hands_on: Callable[[Node], bool]) -> Value:
    """Follows a tensor back through the nodes that hand on their first input."""

    def source(each: Value) -> Iterator[Value]:
        if each.producer and hands_on(each.producer) and (earlier := each.producer.input(0)):
            yield earlier

    return list(reach([value], source, _FARTHEST_ORIGIN))[-1]


def _copies(node: Node) -> bool:
    """A Cast to integers may give another number."""
    return node.is_op("Identity") or (node.is_op("Cast") and node.integer("to") in dtypes.FLOATS)


def _numbers(model: Model, parameter: Value) -> Numbers | None:
    origin = origin_of(parameter, _copies)
    if origin.producer and origin.producer.is_op("DynamicQuantizeLinear"):
        return origin
    stored = stored_tensor(model, origin)
    if stored is None or stored.indices or stored.dtype not in dtypes.FLOATS | dtypes.INTEGERS:
        return None
    try:
        return stored.data.read(0, stored.size)
    except OnnxLspError:
        return None


def _same(first: Numbers, second: Numbers) -> bool:
    if isinstance(first, Value) or isinstance(second, Value):
        return first is second
    if first.size != second.size and 1 not in (first.size, second.size):
        return False
    is_converted = first.dtype != second.dtype and first.dtype.kind not in "iu"
    tolerance = _FLOAT16_ROUNDING if is_converted else 0
    return np.allclose(first.astype(float), second.astype(float), tolerance, 0, equal_nan=True)
