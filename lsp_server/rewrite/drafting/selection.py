"""Which operators and nodes the passes may change."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from lsp_server.base.errors import UsageError
from lsp_server.base.wording import did_you_mean, quote
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.operators.signatures import standard_names


@dataclass(frozen=True)
class Selection:
    keep: frozenset[str] = frozenset()
    only: frozenset[str] = frozenset()
    outside: frozenset[str] | None = None
    """The outputs of the main graph's nodes that lie out of range. Names outlast edits, unlike indices."""

    def exclusion(self, nodes: Collection[Node], operators: Collection[str]) -> str | None:
        """Why a rewrite of `nodes`, which removes or makes `operators`, is not wanted."""
        if kept := sorted(self.keep.intersection(operators)):
            return f"`--keep` names {kept[0]}"
        if self.only and self.only.isdisjoint(operators):
            return "`--only` does not name it"
        return None if all(map(self._is_in_range, nodes)) else "it is outside the range of nodes"

    def _is_in_range(self, node: Node) -> bool:
        if self.outside is None:
            return True
        while node.graph.owner is not None:
            node = node.graph.owner
        is_outside = any(value and value.name in self.outside for value in node.outputs)
        return not is_outside and not node.graph.is_function


def select(
    model: Model,
    keep: Iterable[str],
    only: Iterable[str],
    first: str | None,
    last: str | None,
    others: Iterable[str] = (),
) -> Selection:
    """Refuses a name that is no operator of onnx, of the model or among `others`: a slip would go unseen."""
    selection = Selection(frozenset(keep), frozenset(only), _outside_range(model, first, last))
    if named := selection.keep | selection.only:
        known = {*standard_names(""), *others, *(node.op_type for node in model.nodes())}
        for name in sorted(named - known):
            advice = did_you_mean(name, known)
            raise UsageError(f"There is no operator {quote(name)}{advice}")
    return selection


def _outside_range(model: Model, first: str | None, last: str | None) -> frozenset[str] | None:
    """`Selection.outside` for the nodes from `first` to `last`, in the order of the main graph."""
    if first is None and last is None:
        return None
    nodes = model.main.nodes
    start = 0 if first is None else _index_of(model, first)
    end = len(nodes) - 1 if last is None else _index_of(model, last)
    if start > end:
        raise UsageError(f"The first node, {quote(first or '')}, comes after the last, {quote(last or '')}")
    others = [*nodes[:start], *nodes[end + 1 :]]
    return frozenset(value.name for node in others for value in node.outputs if value)


def _index_of(model: Model, name: str) -> int:
    nodes = model.main.nodes
    indices = {value.name: node.index for node in nodes for value in node.outputs if value}
    indices |= {node.name: node.index for node in reversed(nodes) if node.name}
    if name in indices:
        return indices[name]
    if name.isdecimal() and len(name) < 10 and int(name) < len(nodes):
        return int(name)
    advice = did_you_mean(name, indices)
    raise UsageError(f"No node of the main graph has the name, output or index {quote(name)}{advice}")
