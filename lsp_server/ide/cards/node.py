"""The card of one node."""

import re
from typing import NamedTuple

from onnx import AttributeProto, SparseTensorProto, TensorProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import PrintOptions
from lsp_server.base.wording import plural, round_count
from lsp_server.document.model_document import ModelDocument
from lsp_server.ide.cards import parts
from lsp_server.ide.cards.observed import observed_node
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import attribute_value, text_of
from lsp_server.model.values.stored import StoredTensor
from lsp_server.operations.running.results import NO_RESULTS, Results
from lsp_server.operators.signatures import standard_signature_of
from lsp_server.shapes import Dim, Expr, TensorType
from lsp_server.shapes.costs import node_macs, node_parameters

_MOST_LISTED = 16
_FORMULA_CHARACTERS = 100
_LARGE_COEFFICIENT = re.compile(r"(?:^|(?<=[+-] ))\d{5,}(?= [*+-] |$)")


class Operand(NamedTuple):
    formal: str
    """What the operator calls it, or else its position."""
    name: str
    value: Value | None


def node_card(
    document: ModelDocument, node: Node, results: Results = NO_RESULTS, voice: parts.Voice = parts.MARKDOWN
) -> str:
    title = f"**{parts.prose(node.op_type) or 'Node'}**" + (f" {parts.name(node.name)}" if node.name else "")
    return parts.card(
        "  \n".join(filter(None, [title, _summary(document, node)])),
        observed_node(results, node, voice),
        *([] if voice.in_sidebar else _tables(document, node)),
        parts.facts([("MACs", macs_text(node_macs(node, document.inference)))]),
    )


def operands_of(node: Node) -> tuple[list[Operand], list[Operand]]:
    """The inputs and the outputs that are not left out."""
    signature = standard_signature_of(node)
    input_names = [formal.name for formal in signature.inputs] if signature else []
    output_names = [formal.name for formal in signature.outputs] if signature else []

    def formal(formals: list[str], slot: int) -> str:
        return formals[min(slot, len(formals) - 1)] if formals else str(slot)

    inputs, outputs = enumerate(node.input_names), enumerate(node.outputs)
    return (
        [Operand(formal(input_names, slot), name, node.inputs[slot]) for slot, name in inputs if name],
        [Operand(formal(output_names, slot), value.name, value) for slot, value in outputs if value],
    )


def _tables(document: ModelDocument, node: Node) -> list[str]:
    model, (inputs, outputs) = document.model, operands_of(node)
    assert model is not None

    def operand(each: Operand) -> tuple[str, str, str]:
        kind = parts.name(str(document.inference.type_of(each.value))) if each.value else "*undefined*"
        return parts.prose(each.formal), parts.name(each.name), kind

    def attribute(proto: AttributeProto) -> tuple[str, str]:
        return parts.name(text_of(proto.name)), parts.name(attribute_text(model, proto))

    return [
        parts.table(("Input", "Tensor", "Type"), inputs, operand),
        parts.table(("Output", "Tensor", "Type"), outputs, operand),
        parts.table(("Attribute", "Value"), node.proto.attribute, attribute),
    ]


def parameters_text(count: int) -> str:
    return f"{round_count(count)} {'parameter' if count == 1 else 'parameters'}"


def macs_text(macs: Dim | None) -> str:
    """Empty for none, and for a count that is not known."""
    if not isinstance(macs, Expr):
        return round_count(macs) if macs else ""
    # A formula with its middle cut out would mislead.
    if len(str(macs)) > _FORMULA_CHARACTERS:
        return f"depend on {parts.some(sorted(macs.names), parts.name)}"
    rounded = _LARGE_COEFFICIENT.sub(lambda match: round_count(int(match[0])), str(macs))
    return parts.name(rounded.replace(" * ", " \N{MULTIPLICATION SIGN} "))


def _summary(document: ModelDocument, node: Node) -> str:
    count = node_parameters(node)
    pieces = [
        parts.name(node.domain) if node.domain else "",
        "local function" if document.inference.target.called_function(node) else "",
        "" if node.opset is None else f"opset {node.opset}",
        parameters_text(count) if count else "",
    ]
    return parts.DOT.join(filter(None, pieces))


def attribute_text(model: Model, attribute: AttributeProto) -> str:
    if attribute.ref_attr_name:
        return f"@{text_of(attribute.ref_attr_name)}"
    match attribute.type:
        case AttributeProto.TENSOR:
            return _tensor_text(model, attribute.t)
        case AttributeProto.SPARSE_TENSOR:
            return f"sparse {_tensor_text(model, attribute.sparse_tensor)}"
        case AttributeProto.GRAPH:
            return f"graph of {plural(len(attribute.g.node), 'node')}"
        case AttributeProto.INT | AttributeProto.FLOAT | AttributeProto.STRING:
            return _scalar_text(attribute_value(attribute))
        case AttributeProto.INTS | AttributeProto.FLOATS | AttributeProto.STRINGS:
            # The lists of a tree ensemble hold millions of entries, so only a slice is copied.
            entries = attribute.ints or attribute.floats or attribute.strings
            return _list_text([_scalar_text(entry) for entry in entries[:_MOST_LISTED]], len(entries))
    return AttributeProto.AttributeType.Name(attribute.type).lower().replace("_", " ")


def _list_text(first: list[str], count: int) -> str:
    """Whole entries are left out until it fits, so that no number is cut."""
    text = f"[{', '.join(first + ([f'... {count:,} in all'] if count > len(first) else []))}]"
    return text if len(text) <= parts.NAME_CHARACTERS or len(first) < 2 else _list_text(first[:-1], count)


def _scalar_text(scalar: float | str | bytes) -> str:
    if isinstance(scalar, str | bytes):
        return f'"{text_of(scalar)}"'
    return f"{scalar:.7g}" if isinstance(scalar, float) else str(scalar)


def _tensor_text(model: Model, proto: TensorProto | SparseTensorProto) -> str:
    stored = StoredTensor(model, proto)
    kind = str(TensorType(stored.dtype, stored.shape))
    if stored.indices or stored.size > _MOST_LISTED:
        return kind
    try:
        text = f"{kind} {parts.on_one_line(stored.print(PrintOptions()))}"
    except OnnxLspError:
        return kind
    return text if len(text) <= parts.NAME_CHARACTERS else kind
