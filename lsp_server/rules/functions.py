"""The attributes of local functions."""

from collections.abc import Iterator
from typing import NamedTuple

from onnx import AttributeProto, FunctionProto

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node
from lsp_server.model.protos import text_of


class Reference(NamedTuple):
    """An attribute of a node in a function's body that takes its value from the call."""

    node: Node
    attribute: AttributeProto
    referred: str


def declared_attributes(body: Graph) -> dict[str, bool]:
    """For each attribute of a function, whether it has a default."""
    if not isinstance(body.proto, FunctionProto):
        return {}
    defaults = {text_of(attribute.name): True for attribute in body.proto.attribute_proto}
    return dict.fromkeys(map(text_of, body.proto.attribute), False) | defaults


def attribute_references(body: Graph) -> Iterator[Reference]:
    for graph in body.walk():
        for node in graph.nodes:
            checkpoint()
            for attribute in node.proto.attribute:
                if attribute.ref_attr_name:
                    yield Reference(node, attribute, text_of(attribute.ref_attr_name))
