"""How hovers and the sidebar name the values that they lead to. Being names, addresses outlive edits."""

import json
from typing import NamedTuple

from onnx import AttributeProto

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.wording import quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.draw.graph_names import name_graphs
from lsp_server.ide.records import Command
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import text_of
from lsp_server.model.sites import MAIN
from lsp_server.operations.running.results import Results


class Address(NamedTuple):
    graph: str
    tensor: str
    attribute: str | None = None
    """With this, the values are those of an attribute of the node that makes the tensor."""

    def __str__(self) -> str:
        return json.dumps(self)

    @staticmethod
    def parse(text: str) -> "Address":
        try:
            graph, tensor, attribute = json.loads(text)
            return Address(str(graph), str(tensor), None if attribute is None else str(attribute))
        except (ValueError, TypeError) as error:
            raise UsageError("That is not an address that the server gave out") from error

    def value_in(self, model: Model) -> Value:
        graph = next((graph for graph, name in _graph_names(model).items() if name == self.graph), None)
        if graph is None or (value := graph.values.get(self.tensor)) is None:
            raise OnnxLspError(f"The model no longer has a tensor {quote(self.tensor)}")
        return value

    def find(self, model: Model) -> Value | AttributeProto:
        value = self.value_in(model)
        if self.attribute is None:
            return value
        for attribute in value.producer.proto.attribute if value.producer else ():
            if text_of(attribute.name) == self.attribute:
                return attribute
        raise OnnxLspError(f"The node of {quote(self.tensor)} no longer has {quote(self.attribute)}")


def address_of(model: Model, value: Value) -> Address:
    return Address("" if value.graph is model.main else _graph_names(model)[value.graph], value.name)


def attribute_address(model: Model, node: Node, attribute: AttributeProto) -> Address | None:
    own = next((value for value in node.outputs if value and node.graph.values[value.name] is value), None)
    return address_of(model, own)._replace(attribute=text_of(attribute.name)) if own else None


def viewer_link(document: ModelDocument, results: Results, value: Value | None) -> Command | None:
    """For a hover, if the file or a run has values for the tensor."""
    if value is None or document.unreadable:
        return None
    was_run = results.run and value.graph.path == (MAIN,) and value.name in results.run.tensors
    if value.stored is None and not was_run:
        return None
    address = address_of(document.require_model(), value)
    return Command("View values", "onnx.viewTensor", (document.path, str(address)))


def _graph_names(model: Model) -> dict[Graph, str]:
    if name_graphs not in model.memo:
        model.memo[name_graphs] = name_graphs(model)
    names: dict[Graph, str] = model.memo[name_graphs]
    return names
