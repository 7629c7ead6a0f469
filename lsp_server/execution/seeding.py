"""Makes random operators repeat themselves, so that two runs can be compared."""

from pathlib import Path

from onnx import NodeProto, helper

from lsp_server.model.index import Model
from lsp_server.model.reading import read_model
from lsp_server.model.saving import save_model
from lsp_server.operators.signatures import draws_random_numbers
from lsp_server.rewrite.editor import Editor


def seeding(model: Model) -> Editor:
    """The edits after which random operators draw the same numbers, wherever they stand in the graph."""
    editor = Editor(model)
    for node in filter(draws_random_numbers, model.nodes()):
        if all(attribute.name != "seed" for attribute in node.proto.attribute):
            seeded = NodeProto()
            seeded.CopyFrom(node.proto)
            seeded.attribute.append(helper.make_attribute("seed", 1.0))
            editor.replace_node(node, [seeded])
    return editor


def write_seeded(source: Path, copy: Path) -> Path:
    return save_model(seeding(read_model(source)).finish(), copy).path
