"""The batch of edits of the public Python API. It checks its arguments, which the edit layer trusts."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from onnx import helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.lookup import require_node, require_value
from lsp_server.operations.fixing import recheck
from lsp_server.rewrite.editor import Editor

_Result = TypeVar("_Result")


class Edit(Generic[_Result]):
    """Nodes and tensors are given as objects or by name, and are those of the model before the batch."""

    def __init__(self, document: ModelDocument, wrap: Callable[[ModelDocument], _Result]) -> None:
        self._document = document
        self._wrap = wrap
        self._model = document.require_model()
        self._open_editor: Editor | None = Editor(self._model)

    def fresh_name(self, hint: str) -> str:
        """A tensor name that the model does not have: `hint`, or `hint` with a number."""
        return self._editor.fresh_name(hint)

    def add_node(
        self,
        op_type: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        *,
        name: str | None = None,
        domain: str | None = None,
        beside: Node | str | None = None,
        **attributes: Any,
    ) -> None:
        """Adds a node to the main graph, or to the graph of the node `beside`."""
        if isinstance(inputs, str) or isinstance(outputs, str):
            raise TypeError("A node's inputs and outputs are lists of names")
        neighbour = None if beside is None else node_named(self._model, beside)
        node = helper.make_node(op_type, inputs, outputs, name, domain=domain, **attributes)
        self._editor.add_nodes(self._graph_of(neighbour), [node], before=neighbour)

    def remove_node(self, node: Node | str) -> None:
        self._editor.remove_node(node_named(self._model, node))

    def add_initializer(self, name: str, values: ArrayLike, *, beside: Node | str | None = None) -> None:
        """Stores a tensor in the main graph, or in the graph of the node `beside`."""
        neighbour = None if beside is None else node_named(self._model, beside)
        self._editor.add_initializer(self._graph_of(neighbour), name, np.asarray(values))

    def remove_initializer(self, tensor: Value | str) -> None:
        """Removes an initializer, and its entry among the inputs."""
        value = value_named(self._model, tensor)
        if value.initializer is None:
            raise OnnxLspError(f"{quote(value.name)} is not an initializer")
        self._editor.remove_initializer(value)

    def replace_tensor(
        self, old: Value | str, new: Value | str, *, only_in: Node | str | None = None
    ) -> None:
        """Makes the readers of `old`, or one, read `new`, also in subgraphs. Outputs keep their names."""
        value = value_named(self._model, old)
        node = None if only_in is None else node_named(self._model, only_in)
        if node is not None and value not in node.reads:
            raise OnnxLspError(f"{node.label} does not read {quote(value.name)}")
        self._editor.replace_tensor(value, new if isinstance(new, str) else new.name, node)

    def sort(self) -> None:
        """Puts parents before children. A batch that adds or rewires nodes does so by itself."""
        self._editor.sort()

    def finish(self, *, prune: bool = False) -> _Result:
        """The edited model, which must have no new error. With `prune`, what the edits left unused goes."""
        editor, self._open_editor = self._editor, None
        return self._wrap(recheck(self._document, editor.finish(prune)))

    @property
    def _editor(self) -> Editor:
        if self._open_editor is None:
            raise OnnxLspError("This batch of edits is finished. Start another from the model that it gave")
        return self._open_editor

    def _graph_of(self, node: Node | None) -> Graph:
        return node.graph if node else self._model.main


def node_named(model: Model, node: Node | str) -> Node:
    if isinstance(node, str):
        return require_node(model, node)
    _require_own(model, node.graph, node.label)
    return node


def value_named(model: Model, value: Value | str) -> Value:
    if isinstance(value, str):
        return require_value(model, value)
    _require_own(model, value.graph, quote(value.name))
    return value


def _require_own(model: Model, graph: Graph, label: str) -> None:
    if model.graphs.get(graph.path) is not graph:
        raise OnnxLspError(f"{label} belongs to another model, or another version of this one. Find it again")
