"""Nodes, grouped by the form in which they call their operator.

A model of thousands of nodes has about a hundred forms, so rules judge each form once.
"""

from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from lsp_server.base.caching import lazy
from lsp_server.base.diagnostics import Severity
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.operators.signatures import Signature, newest_standard_opsets, standard_versions
from lsp_server.operators.target import Target, is_settled

_attribute_form = attrgetter("name", "type", "ref_attr_name")


@dataclass(eq=False)
class CallGroup:
    """Nodes of the main graph or of one function that differ only in names and in attribute values."""

    nodes: list[Node]
    attributes: tuple[tuple[str, int], ...]
    """The name and the type of each attribute, in order."""
    references: tuple[tuple[str, str], ...]
    """Each attribute that takes its value from a function's call, with the name that it has there."""
    callee: Signature | Graph | None
    target: Target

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
        """None unless ONNX or the target has the operator at the node's opset."""
        return self.callee if isinstance(self.callee, Signature) and not self.is_from_the_future else None

    @property
    def function(self) -> Graph | None:
        return self.callee if isinstance(self.callee, Graph) else None

    @property
    def operator_version(self) -> str:
        """Such as "ReduceMean at opset 18". Only for a call with a signature."""
        node = self.node
        if not node.domain:
            return f"{node.op_type} at opset {node.opset}"
        return f"{node.domain}.{node.op_type}" + (f" in {self.target.name}" if self.is_runtimes_own else "")

    @property
    def is_runtimes_own(self) -> bool:
        return self.signature is not None and self.signature.schema is None

    def severity_of_misfit(self, is_surplus: bool) -> Severity:
        """How bad it is that the nodes have more, or less, than their signature allows."""
        # onnxruntime takes a Constant's value without a look at the rest of the node. From one release to the
        # next, its own operators gain inputs and attributes, and those in flux also make some optional.
        is_open = self.signature and self.is_runtimes_own and (is_surplus or not is_settled(self.signature))
        return Severity.WARNING if is_open or self.node.is_op("Constant") else Severity.ERROR

    def unknown_attributes(self, signature: Signature) -> list[str]:
        if signature.takes_any_attribute:
            return []
        names = (name for name, _ in self.attributes if not name.startswith("__"))
        return [name for name in dict.fromkeys(names) if name not in signature.attributes]

    def missing_attributes(self, signature: Signature) -> list[str]:
        given = dict(self.attributes)
        return [
            name for name, entry in signature.attributes.items() if entry.is_required and name not in given
        ]

    def has_arity_of(self, signature: Signature) -> bool:
        node = self.node
        return len(node.inputs) in signature.input_counts and len(node.outputs) in signature.output_counts

    def fits(self, signature: Signature) -> bool:
        misfits = self.unknown_attributes(signature) or self.missing_attributes(signature)
        return self.has_arity_of(signature) and not misfits

    def suits(self, target: Target) -> bool:
        """Whether a release has the operator, in a form that the nodes fit."""
        signature = target.signature(self.node.domain, self.node.op_type, self.node.opset)
        return signature is not None and self.fits(signature)

    @lazy
    def version_advice(self) -> str:
        """A sentence on the opsets or the release at which the nodes would be right, or nothing."""
        if self.node.domain and self.is_runtimes_own:
            return "" if self.suits(self.target) else self.target.upgrade_advice(self.suits)
        versions = standard_versions(self.node.domain, self.node.op_type)
        fitting = [opset for opset, signature in versions.items() if self.fits(signature)]
        if not fitting or self.node.opset in fitting:
            return ""
        if newer := [opset for opset in fitting if opset > (self.node.opset or 0)]:
            return f". The node is written for opset {newer[0]} or newer"
        return f". The node is written for opset {fitting[-1]} or older"


def group_calls(model: Model, target: Target) -> list[CallGroup]:
    groups: defaultdict[tuple[Any, ...], list[Node]] = defaultdict(list)
    for node in model.nodes():
        checkpoint()
        inputs, outputs = node.input_names, node.outputs
        form = (
            tuple(map(_attribute_form, node.attribute_protos)),
            node.function_key,
            node.graph.path[0],
            tuple(map(bool, inputs)) if "" in inputs else len(inputs),
            tuple(map(bool, outputs)) if None in outputs else len(outputs),
        )
        groups[form].append(node)
    return [
        CallGroup(
            nodes,
            tuple((text_of(name), kind) for name, kind, _ in attributes),
            tuple((text_of(name), text_of(referred)) for name, _, referred in attributes if referred),
            target.resolve(nodes[0]),
            target,
        )
        for (attributes, *_), nodes in groups.items()
    ]
