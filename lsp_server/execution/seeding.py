"""Makes random operators repeat themselves, so that two runs can be compared."""

from onnx import NodeProto, helper

from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.operators.signatures import standard_signature_of
from lsp_server.rewrite.editor import Editor


def draws(node: Node) -> bool:
    signature = standard_signature_of(node)
    return signature is not None and "seed" in signature.attributes and not node.is_op("Dropout")


def seeding(model: Model) -> Editor:
    """The edits after which random operators draw the same numbers, wherever they stand in the graph."""
    editor = Editor(model)
    for node in filter(draws, model.nodes()):
        if all(attribute.name != "seed" for attribute in node.proto.attribute):
            seeded = NodeProto()
            seeded.CopyFrom(node.proto)
            seeded.attribute.append(helper.make_attribute("seed", 1.0))
            editor.replace_node(node, [seeded])
    return editor
