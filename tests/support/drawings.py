"""Models to draw, and ways to look at a drawing."""

import html
import re
from graphlib import TopologicalSorter

from onnx import TensorProto, helper

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import document_of_model
from lsp_server.draw import options_from
from lsp_server.draw.groups import Group
from lsp_server.model.index import Model
from lsp_server.operations.drawing import drawer_of
from tests.support.models import document_of

TIMES = "\N{MULTIPLICATION SIGN}"


def document_of_nodes(nodes, inputs=("x",), outputs=None):
    """Every tensor is float32[2], and the last node gives the output unless `outputs` are named."""
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in names]
        for names in (inputs, outputs or nodes[-1].output)
    ]
    graph = helper.make_graph(nodes, "net", *ends)
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    return document_of_model(Model(proto), Settings())


def chain(names):
    """One Relu for each name, one after another."""
    tensors = ["x", *(f"t{index}" for index in range(len(names)))]
    return [helper.make_node("Relu", [tensors[at]], [tensors[at + 1]], name) for at, name in enumerate(names)]


def drawn(model, **options):
    document = document_of(model) if isinstance(model, str) else model
    return drawer_of(document).draw(options_from(options))


def box_names(drawing):
    return [box.name for box in drawing.view.boxes]


def open_names(drawing):
    return {group.name for group in drawing.view.opened}


def closed_groups(drawing):
    return [box for box in drawing.view.boxes if isinstance(box, Group)]


def card_texts(drawing):
    """The words on each box, by its name, as the DOT has them."""
    labels, graphs = {}, [drawing.dot]
    for graph in graphs:
        graphs += graph.get_subgraphs()
        labels |= {node.get_name(): node.get("label") for node in graph.get_nodes()}
    return {box.name: words_of(labels[drawing.ids[box]]) for box in drawing.view.boxes}


def words_of(label):
    return " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", label[1:-1])).split()) if label else ""


def assert_acyclic(drawing):
    order = TopologicalSorter()
    for edge in [*drawing.view.edges, *(edge for far in drawing.view.far_edges.values() for edge in far)]:
        order.add(edge.target, edge.source)
    order.prepare()
