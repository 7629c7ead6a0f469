"""Numbers the values of a model, so that whatever is computed twice, or known already, is computed no more.

One walk finds whole repeated subgraphs, since a node is known by what its inputs were found to be.
"""

import math
from collections import ChainMap
from collections.abc import Hashable
from contextlib import suppress

import numpy as np
from onnx import TensorProto, helper

from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.operators.signatures import draws_random_numbers, standard_signature_of
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.passes.simplifying.sweep import Sweep
from lsp_server.shapes import TensorType

_QUANTIZING = ("QuantizeLinear", "DequantizeLinear")
# Min and Max are left out: with a NaN or with zeros of both signs, their order shows.
_SYMMETRIC = frozenset({"Add", "Mul", "Equal", "And", "Or", "Xor"})
MOST_COMPARED_ELEMENTS = 8

_Seen = ChainMap[Hashable, tuple[Value | None, ...]]


def merge_repeats(sweep: Sweep) -> None:
    numbering = _Numbering(sweep)
    for graph in sweep.facts.model.graphs.values():
        if graph.parent is None:
            numbering.walk(graph, ChainMap())


class _Numbering:
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._facts = sweep.facts
        self._first: dict[Value, Value] = {}
        """For a value that goes, the earlier one that it repeats."""
        self._numbers: dict[Value, Hashable] = {}

    def walk(self, graph: Graph, seen: _Seen) -> None:
        for node in graph.sorted_nodes:
            checkpoint()
            for subgraph in node.subgraphs:
                self.walk(subgraph, seen.new_child())
            if node.outputs and not node.subgraphs and not node.is_op("Constant") and _may_merge(node):
                self._visit(node, seen)

    def _visit(self, node: Node, seen: _Seen) -> None:
        result = node.outputs[0] if len(node.outputs) == 1 else None
        known = self._known(result) if result else None
        if node.is_op("Identity"):
            if node.input(0):
                self._replace("no-op", node, node.inputs)
        elif result and known and all(isinstance(element, int) for element in known.values or ()):
            self._fold(node, result, known)
        elif (earlier := seen.setdefault(known or self._key(node), node.outputs)) is not node.outputs:
            self._replace("repeated", node, earlier)

    def _known(self, value: Value) -> TensorType | None:
        """Its type, if that tells every element. The engine's floats know nothing of the sign of zero."""
        kind = self._facts.type_of(value)
        is_exact = kind.dtype in dtypes.INTEGERS or kind.dtype == TensorProto.BOOL
        is_fixed = kind.shape is not None and all(isinstance(size, int) for size in kind.shape)
        return kind if is_exact and is_fixed and kind.values is not None and None not in kind.values else None

    def _fold(self, node: Node, result: Value, known: TensorType) -> None:
        with self._sweep.trying("constant", node):
            draft = self._sweep.draft("constant", [node])
            array = np.array(known.values, helper.tensor_dtype_to_np_dtype(known.dtype))
            self._sweep.room.take(array.nbytes)
            draft.finish_as_constants({result: array.reshape(known.shape)})  # type: ignore[arg-type]
            self._sweep.add(draft)

    def _replace(self, title: str, node: Node, earlier: tuple[Value | None, ...]) -> None:
        pairs = zip(node.outputs, earlier, strict=False)
        results = {old: self._first.get(new, new) for old, new in pairs if old and new}
        # What is returned needs an Identity to give it its name, which is no simpler.
        if any(map(self._facts.must_keep_name, results)):
            return
        if any(old.graph.lookup(new.name) is not new for old, new in results.items()):
            return
        with self._sweep.trying(title, node):
            draft = self._sweep.draft(title, [node])
            draft.finish(results)
            self._sweep.add(draft)
            self._first |= results

    def _key(self, node: Node) -> Hashable:
        inputs = tuple(value and self._number(value) for value in node.inputs)
        is_symmetric = node.op_type in _SYMMETRIC and len(inputs) == 2
        attributes = frozenset(each.SerializeToString() for each in node.proto.attribute)
        outputs = tuple(map(bool, node.outputs))
        return node.domain, node.op_type, frozenset(inputs) if is_symmetric else inputs, attributes, outputs

    def _number(self, value: Value) -> Hashable:
        """Small constants are known by their content, wherever they are stored."""
        value = self._first.get(value, value)
        if value not in self._numbers:
            self._numbers[value] = self._known(value) or self._content(value) or value
        return self._numbers[value]

    def _content(self, value: Value) -> Hashable:
        tensor = self._facts.constant(value)
        if tensor is not None and tensor.data_type in dtypes.FLOATS:
            with suppress(Refusal):
                if math.prod(shape := tuple(tensor.dims)) <= MOST_COMPARED_ELEMENTS:
                    return tensor.data_type, shape, tensor.raw_data or self._facts.array(value).tobytes()
        return None


def _may_merge(node: Node) -> bool:
    """A custom operator or a function may be random. Runtimes fuse each node with its own QDQ pairs."""
    may_be_random = draws_random_numbers(node) or node.is_op("Dropout")
    if may_be_random or node.op_type in _QUANTIZING or standard_signature_of(node) is None:
        return False
    readers = (use for value in node.outputs if value for use in value.uses)
    return node.op_type == "Identity" or not any(
        use.node.op_type == "QuantizeLinear" and use.slot == 0 for use in readers
    )
