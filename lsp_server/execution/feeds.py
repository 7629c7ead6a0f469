"""Makes up inputs for a model of which nothing is known but its graph."""

import math
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import printable, quote
from lsp_server.execution.gaps import is_float
from lsp_server.execution.sizes import Sizes, Sizing
from lsp_server.model import dtypes
from lsp_server.model.declared_types import DeclaredType
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.interface import Port, interface_of
from lsp_server.model.reachability import reach
from lsp_server.shapes import Dim, Expr, Inference, TensorType, evaluate
from lsp_server.shapes.types import innermost

_MOST_ELEMENTS = 1 << 26
_MOST_SETTINGS = 4
_KEEPING_VALUES = (
    "Cast",
    "Expand",
    "Flatten",
    "Identity",
    "Reshape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
)


class Trial(NamedTuple):
    label: str
    """Such as "batch=2, seq=7, use_cache=False"."""
    sizes: Sizes
    feed: dict[str, Any]
    fills: Mapping[str, float] = MappingProxyType({})
    """The inputs that hold one chosen number throughout."""


class Feeds:
    """The same model always gets the same feeds. `inference` must not rest on the pinned dims.

    Lifelike feeds mask nothing and have positive settings. Others vary all that they can, to show faults.
    """

    def __init__(
        self,
        model: Model,
        inference: Inference,
        pinned: Mapping[str, int],
        seed: int = 0,
        is_lifelike: bool = False,
    ) -> None:
        self._is_lifelike = is_lifelike
        self._rows = {value.name: _rows_indexed_by(value, inference) for value in model.main.inputs}
        interface = interface_of(model)
        self._required = interface.inputs
        self._ports = interface.accepted
        self._inferred = {value.name: inference.type_of(value) for value in model.main.inputs}
        self.sizing = Sizing(
            {port: self._dims_of(port) for port in self._required.values()}, inference, pinned
        )
        self._random = np.random.default_rng(seed)

    def at(self, sizes: Sizes, fills: Mapping[str, float] = MappingProxyType({})) -> Iterator[Trial]:
        """Feeds to try in turn. An input among `fills` holds that one number throughout."""
        label = ", ".join(self.phrases(sizes, fills)) or "the model's fixed sizes"
        ports = [port for name, port in self._ports.items() if name in self._required or name in fills]
        shapes = {port: [_size(dim, sizes) for dim in self._dims_of(port)] for port in ports}
        # Integers are mostly indices, masks or counts. Some of those take only 0, and some anything but 0.
        for integers in ((0, 1), (1,), (0,)):
            numbers = {**self._lengths(shapes), **fills} if len(integers) > 1 else fills
            feed = {
                port.name: self._made_up(port, shape, integers, numbers.get(port.name))
                for port, shape in shapes.items()
            }
            yield Trial(label, sizes, feed, fills)

    def phrases(self, sizes: Sizes, fills: Mapping[str, float]) -> list[str]:
        """The parts of a trial's label."""
        filled = (f"{name}={number}" for name, number in fills.items())
        return [printable(phrase) for phrase in (*self.sizing.phrases(sizes), *filled)]

    def _lengths(self, shapes: Mapping[Port, list[int]]) -> dict[str, float]:
        """A sequence's length of 0 or 1 would mask nearly all of it, and so hide any fault."""
        dynamic = [
            size
            for port, shape in shapes.items()
            for dim, size in list(zip(self._dims_of(port), shape, strict=True))[1:]
            if isinstance(dim, Expr)
        ]
        counts = (
            port for port, shape in shapes.items() if len(shape) < 2 and port.type.dtype in dtypes.INTEGERS
        )
        return {port.name: min(dynamic) for port in counts if dynamic and "len" in port.name.lower()}

    def _dims_of(self, port: Port) -> tuple[Dim, ...]:
        known, declared = self._inferred[port.name], _tensor_type(port).dims
        dims = known.shape if isinstance(known, TensorType) and known.shape is not None else declared
        return tuple(
            dim if isinstance(dim, int | Expr) else Expr(dim or f"{port.name}[{axis}]")
            for axis, dim in enumerate((None, None) if dims is None else dims)
        )

    def _made_up(self, port: Port, shape: list[int], integers: tuple[int, ...], fill: float | None) -> Any:
        if math.prod(shape) > _MOST_ELEMENTS:
            raise OnnxLspError(f"The input {quote(port.name)} of shape {shape} is too large to make up")
        dtype, random = _tensor_type(port).dtype, self._random
        is_mask = len(integers) > 1 and "mask" in port.name.lower()
        is_factor = dtype in dtypes.FLOATS and shape in ([], [1])
        numbers: Any
        if dtype == TensorProto.STRING:
            numbers = random.choice(["a", "b", "c"], shape)
        elif fill is not None:
            numbers = np.full(shape, fill)
        elif self._is_lifelike and (is_mask or is_factor):
            numbers = np.ones(shape)
        elif dtype in dtypes.FLOATS:
            # Where only ones will do for integers, floats are likely to be scales, which must be positive.
            is_setting = self._is_lifelike and len(shape) < 2 and math.prod(shape) <= _MOST_SETTINGS
            is_positive = is_setting or 0 not in integers
            numbers = random.uniform(0.5, 1.5, shape) if is_positive else random.standard_normal(shape)
        elif len(integers) > 1 and (rows := self._rows[port.name]):
            numbers = random.integers(
                0, min(rows, np.iinfo(helper.tensor_dtype_to_np_dtype(dtype)).max), shape
            )
        else:
            numbers = random.choice(integers, shape)
        with np.errstate(all="ignore"):
            array = np.asarray(numbers).astype(helper.tensor_dtype_to_np_dtype(dtype))
        return [array, array] if port.type.kind == "sequence" else array


def _rows_indexed_by(ids: Value, inference: Inference) -> int | None:
    """The size of the smallest table that an input is looked up in, as token ids are."""

    def copies(value: Value) -> Iterator[Value]:
        for node, slot in value.uses:
            yield from filter(None, node.outputs) if not slot and node.is_op(*_KEEPING_VALUES) else ()

    if innermost(inference.type_of(ids)).dtype not in dtypes.INTEGERS:
        return None
    sizes = []
    for node, slot in (use for value in reach([ids], copies) for use in value.uses):
        if slot == 1 and node.op_type in ("Gather", "GatherElements", "GatherBlockQuantized"):
            shape, axis = innermost(inference.type_of(node.inputs[0])).shape or (), node.integer("axis")
            sizes.append(shape[axis] if -len(shape) <= axis < len(shape) else None)
    return min((size for size in sizes if isinstance(size, int)), default=None)


def nudged(trial: Trial) -> Trial:
    """The same feed, with each float one step of its precision nearer to 0."""

    def moved(value: Any) -> Any:
        return np.asarray(np.nextafter(value, np.zeros_like(value))) if is_float(value) else value

    return trial._replace(feed={name: moved(value) for name, value in trial.feed.items()})


def _size(dim: Dim, sizes: Sizes) -> int:
    size = evaluate(dim, sizes)
    return 1 if size is None else max(size, 0)


def _tensor_type(port: Port) -> DeclaredType:
    declared = port.type
    while declared.element and declared.kind != "map":
        declared = declared.element
    if declared.kind != "tensor" or not declared.dtype:
        raise OnnxLspError(f"No data can be made up for the input {quote(port.name)}")
    return declared
