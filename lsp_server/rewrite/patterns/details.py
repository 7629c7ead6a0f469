"""The second half of matching: attributes, the values of constants, and who else reads the inner tensors."""

import math
from typing import Any

import numpy as np
from onnx import AttributeProto

from lsp_server.base.wording import plural, quote
from lsp_server.model.external import PayloadError
from lsp_server.model.graph import Node, Value
from lsp_server.model.protos import attribute_value, text_of
from lsp_server.model.tensor_data import TensorData
from lsp_server.operators.signatures import COMMUTATIVE, Signature, default_of, standard_signature_of
from lsp_server.rewrite.drafting.facts import Facts, Refusal
from lsp_server.rewrite.patterns.evaluation import Evaluator, shown
from lsp_server.rewrite.patterns.structure import Binding
from lsp_server.rewrite.patterns.terms import (
    OTHER_ATTRIBUTES,
    Application,
    Body,
    Literal,
    Operation,
    Spread,
    Term,
    Variable,
)

_BROADCASTING = COMMUTATIVE | {"Sub", "Div", "Pow", "Mod", "Where", "PRelu"}
_BROADCASTING |= {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"}
_MOST_KEYWORD_ELEMENTS = 4096


def bind_variables(facts: Facts, pattern: Body, binding: Binding) -> dict[str, Any]:
    """What every variable stands for. Refuses nodes whose attributes or constants are not the pattern's."""
    for literal, value, reader in binding.constants:
        _require_constant(facts, literal, value, reader)
    variables = {
        term.name: value for term, value in binding.tensors.items() if isinstance(term, Variable | Spread)
    }
    expectations: list[tuple[Node, str, Any, Term]] = []
    for index, node in binding.nodes.items():
        step = pattern.steps[index]
        assert isinstance(step, Operation)
        signature = standard_signature_of(node)
        _require_nothing_more(facts, step, node, signature)
        for keyword, term in step.keywords.items():
            is_rest = keyword == OTHER_ATTRIBUTES
            actual = (
                _other_attributes(facts, step, node)
                if is_rest
                else _keyword_value(facts, node, signature, keyword)
            )
            if isinstance(term, Variable) and term.name not in variables:
                variables[term.name] = actual
            else:
                expectations.append((node, keyword, actual, term))
    for node, keyword, actual, term in expectations:
        wanted = Evaluator(facts, node.graph.opsets.get("", 0), variables, binding.value_of)(term)
        if not _are_equal(facts, actual, wanted):
            raise Refusal(f"{quote(keyword)} of {node.label} is {shown(actual)}, not {shown(wanted)}")
    return variables


def require_private(facts: Facts, nodes: set[Node], results: list[Value], inputs: list[Value]) -> None:
    """The matched nodes will go, so nothing else may need a tensor of theirs, apart from the results."""
    for node in sorted(nodes, key=lambda node: node.index):
        for value in filter(None, node.outputs):
            name = quote(value.name)
            if value in inputs:
                raise Refusal(f"{name} is both inside the pattern and one of its inputs")
            if value in results:
                continue
            if facts.must_keep_name(value):
                raise Refusal(f"the inner tensor {name} is also an output of the graph")
            if outsider := next((use.node for use in value.uses if use.node not in nodes), None):
                raise Refusal(f"the inner tensor {name} is also read by {outsider.label}")


def _are_equal(facts: Facts, one: Any, other: Any) -> bool:
    sides = {"found": one, "wanted": other}
    return bool(Evaluator(facts, 0, sides, lambda _: None)(Application("equal", tuple(map(Variable, sides)))))


def _require_constant(facts: Facts, literal: Literal, value: Value, reader: Node) -> None:
    tensor = facts.constant(value)
    assert tensor is not None
    shape, wanted = tuple(tensor.dims), np.asarray(literal.value, object).shape
    if shape != wanted and (wanted or math.prod(shape) != 1 or not _broadcasts_away(facts, value, reader)):
        raise Refusal(
            f"{quote(value.name)} has the shape {list(shape)}, where {shown(literal.value)} is expected"
        )
    if not _are_equal(facts, array := facts.array(value), literal.value):
        raise Refusal(f"{quote(value.name)} is {shown(array)}, not {shown(literal.value)}")


def _broadcasts_away(facts: Facts, constant: Value, reader: Node) -> bool:
    """Whether a constant of one element acts as a scalar does, which it does not if it adds axes."""
    shapes = (facts.type_of(value).shape for value in reader.inputs if value is not constant)
    ranks = [len(shape) for shape in shapes if shape is not None]
    return reader.is_op(*_BROADCASTING) and facts.rank(constant) <= max(ranks, default=0)


def _require_nothing_more(facts: Facts, step: Operation, node: Node, signature: Signature | None) -> None:
    """A replacement knows nothing of what its pattern leaves out, so all of that must be at its default."""
    if OTHER_ATTRIBUTES not in step.keywords:
        for name, actual in _other_attributes(facts, step, node).items():
            default = default_of(signature, name)
            if default is None or not _are_equal(facts, actual, _attribute_data(facts, node, default)):
                raise Refusal(f"{node.label} has {name}={shown(actual)}, which the pattern does not mention")
    if not (step.inputs and isinstance(step.inputs[-1], Spread)):
        named = set(map(signature.input_slot, step.keywords)) if signature else ()
        for slot, name in enumerate(node.input_names):
            if name and slot >= len(step.inputs) and slot not in named:
                raise Refusal(f"{node.label} has the input {quote(name)}, which the pattern does not mention")
    # Split divides by the number of its outputs, and more outputs put BatchNormalization in training mode.
    count = max((slot + 1 for slot, value in enumerate(node.outputs) if value), default=0)
    is_counted = (
        signature is None or signature.outputs[-1].option == "variadic" or node.is_op("BatchNormalization")
    )
    if count != step.outputs and is_counted:
        raise Refusal(f"{node.label} has {plural(count, 'output')}, not {step.outputs}")


def _other_attributes(facts: Facts, step: Operation, node: Node) -> dict[str, Any]:
    others = (attribute for attribute in node.proto.attribute if attribute.name not in step.keywords)
    return {text_of(attribute.name): _attribute_data(facts, node, attribute) for attribute in others}


def _keyword_value(facts: Facts, node: Node, signature: Signature | None, keyword: str) -> Any:
    if signature is None or (slot := signature.input_slot(keyword)) is None:
        given = (attribute for attribute in node.proto.attribute if attribute.name == keyword)
        attribute = next(given, None) or default_of(signature, keyword)
        return _attribute_data(facts, node, attribute) if attribute else None
    if slot >= len(node.inputs) or (value := node.inputs[slot]) is None:
        return None
    tensor = facts.constant(value)
    if tensor is None or len(tensor.dims) > 1 or math.prod(tensor.dims) > _MOST_KEYWORD_ELEMENTS:
        raise Refusal(f"{quote(keyword)} of {node.label} is not a constant number or list")
    array = facts.array(value)
    items = tuple(array.ravel().tolist() if array.dtype.kind in "iub" else array.ravel())
    return items if array.ndim else items[0]


def _attribute_data(facts: Facts, node: Node, attribute: AttributeProto) -> Any:
    """Floats keep their dtype, so that they equal the Python numbers that round to them."""
    name, value = quote(text_of(attribute.name)), attribute_value(attribute)
    if attribute.ref_attr_name:
        raise Refusal(f"{name} of {node.label} is set by the function's caller")
    match attribute.type:
        case AttributeProto.INT | AttributeProto.STRING:
            return value
        case AttributeProto.INTS | AttributeProto.STRINGS:
            return tuple(value)
        case AttributeProto.FLOAT:
            return np.float32(value)
        case AttributeProto.FLOATS:
            return tuple(map(np.float32, value))
        case AttributeProto.TENSOR:
            try:
                return TensorData(facts.model, value).array()
            except PayloadError as error:
                raise Refusal(f"{name} of {node.label} cannot be read: {error}") from error
    raise Refusal(f"{name} of {node.label} is a kind of attribute that patterns cannot match")
