"""Values and sizes of the inputs that are likely to send each If down its other side."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, product, zip_longest
from typing import NamedTuple

from onnx import TensorProto

from lsp_server.model import dtypes
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.reachability import reach
from lsp_server.shapes import Inference
from lsp_server.shapes.dims import names_in
from lsp_server.shapes.types import innermost

_MOST_CHOICES = 24
_MOST_THRESHOLDS = 2
_LARGEST_THRESHOLD_SIZE = 4096


class Choice(NamedTuple):
    fills: dict[str, float]
    """The number that fills each of these inputs."""
    sizes: dict[str, int]


def branch_choices(model: Model, inference: Inference) -> list[Choice]:
    callers: defaultdict[Graph | None, list[Node]] = defaultdict(list)
    for node in model.nodes() if model.functions else ():
        callers[inference.target.called_function(node)].append(node)

    def sources(value: Value) -> Iterable[Value]:
        if node := value.producer:
            return () if node.is_op("Shape", "Size") else node.reads
        givers = [value.graph.owner] if value.graph.owner else callers[value.graph]
        return [given for giver in givers for given in giver.inputs if given] if value.is_input else ()

    fills: defaultdict[str, dict[float, None]] = defaultdict(dict)
    sizes: dict[tuple[str, int], None] = {}
    for condition in (node.input(0) for node in model.nodes() if node.is_op("If")):
        # A condition that the engine knows is the same for all inputs.
        if condition is None or (innermost(inference.type_of(condition)).values or (None,))[0] is not None:
            continue
        deciding = reach([condition], sources)
        thresholds = list(islice(_constants(deciding, inference), _MOST_THRESHOLDS))
        for value in deciding:
            kind = innermost(inference.type_of(value))
            if value.is_input and value.graph is model.main:
                fills[value.name] |= dict.fromkeys(_numbers_for(kind.dtype, thresholds))
            elif value.producer and value.producer.is_op("Shape", "Size"):
                for name in sorted(names_in(*kind.values or ()) & inference.input_dims.keys()):
                    around = _numbers_for(TensorProto.INT64, thresholds)
                    sizes |= {(name, int(n)): None for n in around if 0 <= n <= _LARGEST_THRESHOLD_SIZE}
    by_value = (
        Choice(each, {}) for each in _combinations({n: list(each) for n, each in fills.items() if each})
    )
    by_size = (Choice({}, {name: size}) for name, size in sizes)
    return list(islice(filter(None, chain.from_iterable(zip_longest(by_value, by_size))), _MOST_CHOICES))


def _constants(values: Iterable[Value], inference: Inference) -> Iterator[float]:
    """The single numbers among these, but for the indices and axes that pick what is compared."""
    for value in values:
        elements = innermost(inference.type_of(value)).values or ()
        is_index = all(
            use.slot and use.node.is_op("Gather", "Slice", "Squeeze", "Unsqueeze") for use in value.uses
        )
        if len(elements) == 1 and isinstance(number := elements[0], int | float) and not is_index:
            yield from [number] if math.isfinite(number) and abs(number) < 1 << 31 else []


def _numbers_for(dtype: int, thresholds: Sequence[float]) -> list[float]:
    if dtype == TensorProto.BOOL:
        return [False, True]
    around = [number + step for number in thresholds or [0] for step in (0, 1, -1)]
    return around if dtype in dtypes.FLOATS else list(map(int, around)) if dtype in dtypes.INTEGERS else []


def _combinations(numbers: dict[str, list[float]]) -> Iterator[dict[str, float]]:
    """All of them, which reaches nested branches. Where those are too many, one input at a time."""
    if numbers and math.prod(map(len, numbers.values())) <= _MOST_CHOICES:
        yield from (dict(zip(numbers, each, strict=True)) for each in product(*numbers.values()))
        return
    for row in zip_longest(*numbers.values()):
        together = {name: number for name, number in zip(numbers, row, strict=True) if number is not None}
        yield together
        yield from ({name: number} for name, number in together.items() if len(together) > 1)
