"""Drafts a function's nodes in the place of a call to it."""

from collections import ChainMap
from collections.abc import MutableMapping
from typing import Any

from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TensorProto, TypeProto

from lsp_server.base.wording import printable, quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node, Value
from lsp_server.model.protos import attribute_value, domain_of, text_of
from lsp_server.operators import bodies
from lsp_server.operators.signatures import Signature, standard_signature
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.editor.names import subgraphs_of
from lsp_server.shapes import type_to_proto
from lsp_server.shapes.types import innermost

_Scope = MutableMapping[str, str]


def inline(draft: Draft, call: Node, function: FunctionProto, is_standard: bool) -> list[Tensor]:
    """The tensors that stand for the function's outputs. `is_standard` means that the body is onnx's."""
    if len(call.inputs) > len(function.input):
        raise Refusal(f"it passes {len(call.inputs)} inputs to a function of {len(function.input)}")
    actuals = [*call.input_names, *[""] * (len(function.input) - len(call.inputs))]
    scope = dict(zip(function.input, actuals, strict=True))
    inliner = _Inliner(draft, call, function, is_standard)
    inliner.define(function, scope)
    for original in function.node:
        node = NodeProto()
        node.CopyFrom(original)
        inliner.instantiate(node, scope)
        if is_standard and node.op_type == "Identity":
            scope[original.output[0]] = node.input[0]
        else:
            draft.append(node)
    return [Tensor(scope.get(name, "")) for name in function.output]


def inline_operator(draft: Draft, call: Node, signature: Signature) -> list[Tensor]:
    """Inlines the newest body of ONNX's that the model's opset allows."""
    if (written := bodies.body_opset(signature, call.opset or 0)) is None:
        first = min(bodies.body_opsets(signature))
        raise Refusal(f"ONNX has a body for it only from opset {first}. `--opset` upgrades the model")
    types = (
        [_type_proto(draft, value) for value in call.inputs] if bodies.needs_types(signature, written) else []
    )
    try:
        return inline(draft, call, bodies.body_of(call, signature, written, types), is_standard=True)
    except bodies.NoBodyError as error:
        raise Refusal(str(error)) from error


def _type_proto(draft: Draft, value: Value | None) -> TypeProto:
    if value is None:
        return TypeProto()
    if not innermost(known := draft.facts.inference.type_of(value)).dtype:
        raise Refusal(f"the dtype of {quote(value.name)} is not known")
    return type_to_proto(known, lambda _: None)


class _Inliner:
    def __init__(self, draft: Draft, call: Node, function: FunctionProto, is_standard: bool) -> None:
        self._draft = draft
        self._is_standard = is_standard
        self._arguments = bodies.arguments_of(call, function)
        self._opsets = {domain_of(entry.domain): entry.version for entry in function.opset_import}

    def define(self, body: FunctionProto | GraphProto, scope: _Scope) -> None:
        for node in body.node:
            for name in filter(None, node.output):
                scope[name] = self._draft.fresh_name(text_of(name))

    def instantiate(self, node: NodeProto, scope: _Scope) -> None:
        checkpoint()
        node.input[:] = [self._renamed(name, scope) for name in node.input]
        node.output[:] = [self._renamed(name, scope) for name in node.output]
        # The caller's own graphs come in only after this, since their names belong to the caller's scope.
        for subgraph in subgraphs_of(node):
            self._instantiate_graph(subgraph, scope)
        bodies.bind_attributes(node, self._arguments)
        self._fit_opset(node)

    def _instantiate_graph(self, graph: GraphProto, outer: _Scope) -> None:
        scope = ChainMap[str, str]({}, outer)
        defined: list[Any] = [
            *graph.input,
            *graph.initializer,
            *(each.values for each in graph.sparse_initializer),
        ]
        scope.update({entry.name: self._draft.fresh_name(text_of(entry.name)) for entry in defined})
        self.define(graph, scope)
        for node in graph.node:
            self.instantiate(node, scope)
            if node.name:
                node.name = self._draft.bench.node_names.make(text_of(node.name))
        for entry in [*defined, *graph.output, *graph.value_info]:
            if entry.name in scope:
                entry.name = scope[entry.name]

    def _renamed(self, name: str, scope: _Scope) -> str:
        if name and name not in scope:
            raise Refusal(f"its function reads {quote(text_of(name))}, which nothing defines")
        return name and scope[name]

    def _fit_opset(self, node: NodeProto) -> None:
        """Makes sure that the node means at the model's opset what it meant at the function's."""
        draft, domain, op_type = self._draft, domain_of(node.domain), text_of(node.op_type)
        if (written := self._opsets.get(domain)) is None:
            return
        if domain not in draft.opsets:
            draft.imports[domain] = written
            return
        old, new = (standard_signature(domain, op_type, opset) for opset in (written, draft.opsets[domain]))
        if old is None or (new is not None and old.since == new.since):
            return
        if new is None or not self._is_standard:
            versions = f"opset {written} of its function and opset {draft.opsets[domain]} of the model"
            raise Refusal(f"{printable(op_type)} differs between {versions}")
        for index, attribute in reversed(list(enumerate(node.attribute))):
            if attribute.name not in new.attributes:
                self._turn_into_input(node, attribute, new.input_slot(attribute.name))
                del node.attribute[index]

    def _turn_into_input(self, node: NodeProto, attribute: AttributeProto, slot: int | None) -> None:
        if slot is None or attribute.type != AttributeProto.INTS:
            raise Refusal(f"ONNX's body for it uses {node.op_type} in a form that the model's opset lacks")
        node.input.extend([""] * (slot + 1 - len(node.input)))
        node.input[slot] = self._draft.constant(attribute_value(attribute), TensorProto.INT64).name
