"""Finds the changed nodes that the compared outputs say nothing about."""

import re
from collections.abc import Hashable, Iterable

from onnx import AttributeProto, TensorProto, helper

from lsp_server.model.graph import Graph, Node
from lsp_server.model.index import Model
from lsp_server.model.reachability import reach
from lsp_server.operators.target import Target
from lsp_server.rewrite.editor import Editor

_PROBE = "onnx_lsp_probe"


def add_probes(editor: Editor) -> list[Graph]:
    """Gives each subgraph a node by which onnxruntime's profile shows that it ran. Returns them in order."""
    graphs = [graph for graph in editor.model.graphs.values() if graph.owner and "" in graph.opsets]
    for number, graph in enumerate(graphs):
        given, made = editor.fresh_name(_PROBE), editor.fresh_name(_PROBE)
        zero = helper.make_tensor(given, TensorProto.FLOAT, [], [0])
        constant = helper.make_node("Constant", [], [given], value=zero)
        editor.add_nodes(graph, [constant, helper.make_node("Neg", [given], [made], f"{_PROBE}_{number}_")])
    return graphs


def idle_graphs(probed: list[Graph], profile: str) -> set[Graph]:
    seen = set(map(int, re.findall(rf"{_PROBE}_(\d+)_", profile)))
    return {graph for number, graph in enumerate(probed) if number not in seen}


def untested_nodes(before: Model, after: Model, idle: set[Graph], target: Target) -> list[Node]:
    """The new or changed nodes that never ran, or whose results only such nodes read."""

    def makers(graph: Graph) -> Iterable[Node]:
        return (value.producer for value in graph.outputs if value and value.producer)

    def needs(node: Node) -> Iterable[Node]:
        yield from (value.producer for value in node.inputs if value and value.producer)
        for graph in filter(None, (*node.subgraphs, target.called_function(node))):
            yield from () if graph in idle else makers(graph)

    tested, old = reach(makers(after.main), needs), set(map(_content, before.nodes()))
    return [node for node in after.nodes() if node not in tested and _content(node) not in old]


def _content(node: Node) -> Hashable:
    plain = (
        each
        for each in node.proto.attribute
        if each.type not in (AttributeProto.GRAPH, AttributeProto.GRAPHS)
    )
    names = node.graph.name, node.domain, node.op_type, node.input_names, tuple(node.proto.output)
    return *names, *(attribute.SerializeToString() for attribute in plain)
