"""Computes in advance the nodes whose inputs are all stored."""

import math

from onnx import TensorProto

from lsp_server.base.wording import byte_size
from lsp_server.model import dtypes
from lsp_server.model.external import PayloadError
from lsp_server.model.graph import Node, Value
from lsp_server.model.tensor_data import TensorData, stored_bytes
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.passes.simplifying.evaluating import FOLDED_OPERATORS, evaluate
from lsp_server.rewrite.passes.simplifying.sweep import MOST_BYTES, Sweep

_TITLE = "constant"


def fold_constants(sweep: Sweep) -> None:
    folded: dict[Value, TensorProto] = {}
    for node in sweep.nodes(*FOLDED_OPERATORS):
        inputs = list(filter(None, node.inputs))
        if inputs and all(value in folded or value.stored is not None for value in inputs):
            with sweep.trying(_TITLE, node):
                _fold(sweep, node, folded)


def _fold(sweep: Sweep, node: Node, folded: dict[Value, TensorProto]) -> None:
    facts, model = sweep.facts, sweep.facts.model
    tensors = {value: folded.get(value) or facts.stored(value) for value in filter(None, node.inputs)}
    draft = sweep.draft(_TITLE, [node])
    read = stored_bytes(model, tensors.values())
    if (expected := _result_bytes(sweep, node)) is None:
        # Only running NonZero shows its size.
        if not node.is_op("NonZero"):
            raise Refusal("the size of its result is not known")
        expected = sum(8 * len(each.dims) * math.prod(each.dims) for each in tensors.values())
    if max(read, expected) > MOST_BYTES:
        raise Refusal(f"it reads or makes more than {byte_size(MOST_BYTES)}")
    freed = stored_bytes(model, (each for value, each in tensors.items() if sweep.is_only_for(value, [node])))
    sweep.room.require(expected - freed)
    try:
        arrays = {value: TensorData(model, tensor).array() for value, tensor in tensors.items()}
    except PayloadError as error:
        raise Refusal(f"one of its inputs cannot be read: {error}") from error
    results = evaluate(facts, node, arrays)
    sweep.room.take(sum(array.nbytes for array in results.values()) - freed)
    draft.finish_as_constants(results)
    sweep.add(draft)
    folded |= {value: draft.constants[value.name] for value in results if value.name in draft.constants}


def _result_bytes(sweep: Sweep, node: Node) -> int | None:
    total = 0
    for kind in map(sweep.facts.type_of, filter(None, node.outputs)):
        sizes = [size for size in kind.shape or () if isinstance(size, int)]
        if kind.shape is None or len(sizes) < len(kind.shape):
            return None
        total += math.prod(sizes) * (dtypes.element_bits(kind.dtype) or 0) // 8
    return total
