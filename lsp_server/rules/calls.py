"""Nodes, grouped by the form in which they call their operator.

A model of thousands of nodes has about a hundred forms, so rules judge each form once.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from onnx import FunctionProto

from lsp_server.base.caching import lazy
from lsp_server.base.diagnostics import Severity
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.rules.runtime_table import runtime_signature
from lsp_server.rules.signatures import (
    Signature,
    newest_standard_opsets,
    standard_signature,
    standard_versions,
)


@dataclass(frozen=True, eq=False)
class Call:
    """Nodes of the main graph or of one function that differ only in names and in attribute values."""

    nodes: list[Node]
    attributes: tuple[tuple[str, int], ...]
    """The name and the type of each attribute, in order."""
    references: tuple[tuple[str, str], ...]
    """Each attribute that takes its value from a function's call, with the name that it has there."""
    function: Graph | None
    """The local function of the operator's name."""

    @property
    def node(self) -> Node:
        return self.nodes[0]

    @property
    def home(self) -> int:
        """`MAIN`, or the index of the function that the nodes lie in."""
        return self.node.graph.path[0]

    @property
    def is_from_the_future(self) -> bool:
        """Whether its opset is newer than the installed onnx, so that we cannot know the operator."""
        newest = newest_standard_opsets().get(self.node.domain)
        return newest is not None and (self.node.opset or 0) > newest

    @lazy
    def signature(self) -> Signature | None:
        """None unless ONNX or onnxruntime has the operator at the node's opset."""
        node = self.node
        if node.opset is None or self.is_from_the_future:
            return None
        return usable_signature(node.domain, node.op_type, node.opset)

    @property
    def operator_version(self) -> str:
        """Such as "ReduceMean at opset 18". Only for a call with a signature."""
        node = self.node
        return f"{node.domain}.{node.op_type}" if node.domain else f"{node.op_type} at opset {node.opset}"

    def severity_of_misfit(self, is_surplus: bool) -> Severity:
        """How bad it is that the nodes have more, or less, than their signature allows."""
        # onnxruntime takes a Constant's value without a look at the rest of the node, and its own operators
        # gain inputs and attributes from one release to the next without a new opset.
        is_open = is_surplus and self.signature is not None and not self.signature.is_standard
        return Severity.WARNING if is_open or self.node.is_op("Constant") else Severity.ERROR

    def unknown_attributes(self, signature: Signature) -> list[str]:
        if signature.takes_any_attribute:
            return []
        names = (name for name, _ in self.attributes if not name.startswith("__"))
        return [name for name in dict.fromkeys(names) if name not in signature.attributes]

    def missing_attributes(self, signature: Signature) -> list[str]:
        return [name for name in signature.required if all(name != given for given, _ in self.attributes)]

    def has_arity_of(self, signature: Signature) -> bool:
        node = self.node
        return len(node.inputs) in signature.input_counts and len(node.outputs) in signature.output_counts

    def fits(self, signature: Signature) -> bool:
        misfits = self.unknown_attributes(signature) or self.missing_attributes(signature)
        return self.has_arity_of(signature) and not misfits

    @lazy
    def opset_advice(self) -> str:
        """A sentence on the opsets at which the nodes would be right as they are, or nothing."""
        versions = standard_versions(self.node.domain, self.node.op_type)
        fitting = [opset for opset, signature in versions.items() if self.fits(signature)]
        if not fitting or self.node.opset in fitting:
            return ""
        if newer := [opset for opset in fitting if opset > (self.node.opset or 0)]:
            return f". The node is written for opset {newer[0]} or newer"
        return f". The node is written for opset {fitting[-1]} or older"


def usable_signature(domain: str, op_type: str, opset: int) -> Signature | None:
    signature = standard_signature(domain, op_type, opset)
    if signature is None or signature.deprecated:
        signature = runtime_signature(domain, op_type, opset)
    return None if signature is None or signature.deprecated else signature


def group_calls(model: Model) -> list[Call]:
    groups: defaultdict[tuple[Any, ...], list[Node]] = defaultdict(list)
    for node in model.nodes():
        checkpoint()
        inputs, outputs = node.input_names, node.outputs
        form = (
            tuple([(each.name, each.type, each.ref_attr_name) for each in node.proto.attribute]),
            node.function_key,
            node.graph.path[0],
            tuple(map(bool, inputs)) if "" in inputs else len(inputs),
            tuple(map(bool, outputs)) if None in outputs else len(outputs),
        )
        groups[form].append(node)
    return [
        Call(
            nodes,
            tuple((text_of(name), kind) for name, kind, _ in attributes),
            tuple((text_of(name), text_of(referred)) for name, _, referred in attributes if referred),
            model.functions.get(key),
        )
        for (attributes, key, *_), nodes in groups.items()
    ]


def declared_attributes(body: Graph) -> dict[str, bool]:
    """For each attribute of a function, whether it has a default."""
    if not isinstance(body.proto, FunctionProto):
        return {}
    defaults = {text_of(attribute.name): True for attribute in body.proto.attribute_proto}
    return dict.fromkeys(map(text_of, body.proto.attribute), False) | defaults


def callees(calls: list[Call]) -> dict[int, dict[int, Node]]:
    """For the main graph and for each function, by index: the functions that it calls, and where."""
    found: dict[int, dict[int, Node]] = {}
    for call in calls:
        if call.function:
            found.setdefault(call.home, {}).setdefault(call.function.path[0], call.node)
    return found
