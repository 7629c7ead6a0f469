"""What a quick fix is. The edit layer is imported only when one is planned, since most checks fix nothing."""

from collections.abc import Callable, Hashable
from enum import IntEnum, auto
from typing import TYPE_CHECKING, NamedTuple

from lsp_server.base.caching import lazy
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.sites import Site
from lsp_server.shapes import Inference

if TYPE_CHECKING:
    from lsp_server.rewrite.editor import Editor
    from lsp_server.rewrite.freeing.planning import Freeing


class RepairContext:
    """The model to be fixed, and the facts about it that several fixes share."""

    def __init__(self, model: Model, infer: Callable[[], Inference]) -> None:
        self.model = model
        self._infer = infer

    @lazy
    def inference(self) -> Inference:
        return self._infer()

    @lazy
    def freeing(self) -> "Freeing | None":
        from lsp_server.rewrite.freeing.planning import plan_freeing

        return plan_freeing(self.model, self.inference)

    @lazy
    def pinned_names(self) -> set[str]:
        from lsp_server.rewrite.editor.names import pinned_names

        return pinned_names(self.model)

    @lazy
    def nodes_by_name(self) -> dict[tuple[Graph, str], list[Node]]:
        nodes: dict[tuple[Graph, str], list[Node]] = {}
        for node in self.model.nodes():
            nodes.setdefault((node.graph, node.name), []).append(node)
        return nodes

    @lazy
    def definitions(self) -> dict[tuple[Graph, str], list[Value]]:
        """All the definitions of each name that a graph defines more than once, in their order."""
        values: dict[tuple[Graph, str], list[Value]] = {}
        for graph in self.model.graphs.values():
            for again in graph.redefined:
                values.setdefault((graph, again.name), [graph.values[again.name]]).append(again)
        return values

    @lazy
    def is_connected(self) -> bool:
        """False when a name is undefined. What looks unused may then be what that name was meant to be."""
        from lsp_server.rewrite.editor.unused import undefined_names

        return not undefined_names(self.model, self.model.nodes())


class Repair(NamedTuple):
    title: str
    safe: bool
    """Whether it needs no guess, and code that works with the model goes on getting the same results."""
    record: Callable[["Editor"], None]
    shared_by: Hashable = None
    """Set where several findings have the same repair, which a batch then makes once."""


class Stage(IntEnum):
    """The order of fixing: causes come before their effects, and what is about to go is not mended first."""

    VALIDITY = auto()
    REMOVAL = auto()
    MENDING = auto()
    SHAPES = auto()
    DECLARATIONS = auto()


class Fixer(NamedTuple):
    plan: Callable[[RepairContext, Site], Repair | None]
    """Looks at the site of one finding. It runs whenever actions are listed, so it edits nothing."""
    stage: Stage
    title_for_all: str
    prunes: bool = False
    """Whether what its repairs leave unused goes too."""
