"""Makes up inputs for a model of which nothing is known but its signature."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import printable, quote
from lsp_server.model import dtypes
from lsp_server.model.declared_types import DeclaredType
from lsp_server.model.index import Model
from lsp_server.model.interface import Port, interface_of

# The size of the leading axes, of the other free axes, and the step from one of those to the next. Distinct
# sizes show the most, but many models need them equal, or divisible by a power of two.
_SCHEMES = (
    *((2, 5, 2), (3, 11, 1), (2, 32, 32), (1, 96, 32), (2, 7, 0), (3, 12, 0)),
    *((1, 8, 0), (1, 32, 0), (1, 64, 0), (1, 224, 0), (2, 2, 0), (1, 1, 0)),
)
_MOST_ELEMENTS = 1 << 26


def feeds_to_try(model: Model, pinned: Mapping[str, int]) -> Iterator[tuple[dict[str, int], dict[str, Any]]]:
    """The sizes of the free dims, and a feed at those sizes. The same model always gets the same feeds."""
    shapes = {port: _dims_of(port) for port in interface_of(model).inputs.values()}
    random = np.random.default_rng(0)
    for sizes in _sizes_to_try(list(shapes.values()), pinned):
        sized = {
            port: [sizes[dim] if isinstance(dim, str) else dim for dim in dims]
            for port, dims in shapes.items()
        }
        # Integers are mostly indices, masks or counts. Some of those take only 0, and some anything but 0.
        for integers in ((0, 1), (1,), (0,)):
            yield (
                sizes,
                {port.name: _made_up(port, shape, integers, random) for port, shape in sized.items()},
            )


def describe_sizes(sizes: Mapping[str, int]) -> str:
    return printable(", ".join(f"{name}={size}" for name, size in sizes.items())) or "the model's fixed sizes"


def _sizes_to_try(shapes: list[list[int | str]], pinned: Mapping[str, int]) -> Iterator[dict[str, int]]:
    names = list(dict.fromkeys(dim for dims in shapes for dim in dims if isinstance(dim, str)))
    leading = {dims[0] for dims in shapes if len(dims) > 1}
    for first, start, step in _SCHEMES if names else _SCHEMES[:1]:
        others = [name for name in names if name not in leading]
        sizes = {name: start + step * (others.index(name) % 4) if name in others else first for name in names}
        yield _with_sums(sizes | {name: pinned[name] for name in names if name in pinned})
        # With an empty cache, a decoder's total length equals that of its new tokens.
        if not step and (cached := [name for name in names if "past" in name and name not in pinned]):
            yield _with_sums(
                sizes | dict.fromkeys(cached, 0) | {name: pinned[name] for name in names if name in pinned}
            )


def _with_sums(sizes: dict[str, int]) -> dict[str, int]:
    """Gives a dim with a name such as "past + 1" the size that its name says."""
    for name in sizes:
        terms = re.split(r"\s*\+\s*", name)
        if len(terms) > 1 and all(term in sizes or re.fullmatch(r"[0-9]{1,6}", term) for term in terms):
            sizes[name] = sum(sizes[term] if term in sizes else int(term) for term in terms)
    return sizes


def _tensor_type(port: Port) -> DeclaredType:
    declared = port.type
    while declared.element and declared.kind != "map":
        declared = declared.element
    if declared.kind != "tensor" or not declared.dtype:
        raise OnnxLspError(f"Cannot verify: no data can be made up for the input {quote(port.name)}")
    return declared


def _dims_of(port: Port) -> list[int | str]:
    dims = _tensor_type(port).dims
    return [
        f"{port.name}[{axis}]" if dim is None else dim
        for axis, dim in enumerate((None, None) if dims is None else dims)
    ]


def _made_up(port: Port, shape: list[int], integers: tuple[int, ...], random: np.random.Generator) -> Any:
    if math.prod(shape) > _MOST_ELEMENTS:
        raise OnnxLspError(f"Cannot verify: the input {quote(port.name)} of shape {shape} is too large")
    dtype = _tensor_type(port).dtype
    if dtype == TensorProto.STRING:
        array = np.array(random.choice(["a", "b", "c"], shape), dtype=object)
    elif dtype in dtypes.FLOATS:
        # Where only ones will do for integers, floats are likely to be scales, which must be positive.
        numbers = random.standard_normal(shape) if 0 in integers else random.uniform(0.5, 1.5, shape)
        array = np.asarray(numbers).astype(helper.tensor_dtype_to_np_dtype(dtype))
    else:
        array = np.asarray(random.choice(integers, shape)).astype(helper.tensor_dtype_to_np_dtype(dtype))
    return [array, array] if port.type.kind == "sequence" else array
