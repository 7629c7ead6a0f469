"""One step of `simplify` over one version of a model, and the limits that all steps keep to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lsp_server.base.caching import lazy
from lsp_server.base.wording import byte_size
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.tensor_data import stored_bytes
from lsp_server.operators.signatures import standard_signature_of
from lsp_server.rewrite.drafting.draft import Draft
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.drafting.run import Run, Skip
from lsp_server.rewrite.passes.arguments import require_well_formed
from lsp_server.shapes.faults import OF_DECLARATIONS

MOST_BYTES = 32 << 20
"""Of the tensors that one change holds in memory."""
_NODE_BYTES = 128
"""About what a node takes in a file, so a constant of this size costs nothing in the place of one."""
_SPARE_BYTES = 16 << 10
_SPARE_SHARE = 0.02


class Room:
    """How much the weights may still grow."""

    def __init__(self, model: Model) -> None:
        weights = stored_bytes(model, (value.stored for value in model.values()))
        self._left = _SPARE_BYTES + int(_SPARE_SHARE * weights)

    def require(self, growth: int) -> None:
        if growth - _NODE_BYTES > self._left:
            raise Refusal(f"the file would grow by {byte_size(growth)}")

    def take(self, growth: int) -> None:
        self.require(growth)
        self._left -= max(growth - _NODE_BYTES, 0)


class Sweep:
    """Collects drafts that share no node."""

    def __init__(self, run: Run, room: Room) -> None:
        self.run = run
        self.room = room
        self.facts = run.facts
        self.drafts: list[Draft] = []
        self.skipped: list[Skip] = []
        self.taken: set[Node] = set()

    def nodes(self, *op_types: str) -> Iterator[Node]:
        """The nodes of these operators, parents first."""
        for graph in self.facts.model.graphs.values():
            checkpoint()
            yield from (node for node in graph.sorted_nodes if node.op_type in op_types and not node.domain)

    @contextmanager
    def trying(self, title: str, node: Node) -> Iterator[None]:
        """A `Refusal` inside skips the node."""
        checkpoint()
        try:
            yield
        except Refusal as refusal:
            self.skipped.append(Skip(title, node.label, str(refusal)))

    def draft(self, title: str, nodes: Sequence[Node]) -> Draft:
        self.require_changeable(title, nodes)
        draft = Draft(self.run.bench, title, nodes)
        draft.require_supported_opset()
        return draft

    def require_changeable(self, title: str, nodes: Sequence[Node]) -> None:
        operators = [node.op_type for node in nodes]
        if reason := self.run.selection.exclusion(nodes, operators) or self.run.rejection(title, nodes):
            raise Refusal(reason)
        for node in nodes:
            if node in self._disputed or not self._is_understood(node.graph):
                raise Refusal("it has a fault, or lies in a node that is faulty or unknown")
            if (signature := standard_signature_of(node)) is None:
                raise Refusal("the model's opset does not have this operator")
            require_well_formed(node, signature)

    def add(self, draft: Draft) -> None:
        """A new node takes the name and the scope of the node of its operator that it replaces."""
        for new in draft.nodes[-1:]:
            old = next((node for node in reversed(draft.replaced) if node.op_type == new.op_type), None)
            if (
                old
                and old.name
                and self.facts.model.find_node(old.name) is old
                and old.name == old.proto.name
            ):
                new.name = old.name
                del new.metadata_props[:]
                new.metadata_props.extend(old.proto.metadata_props)
        self.drafts.append(draft)
        self.taken.update(draft.replaced)

    def is_only_for(self, value: Value, nodes: Sequence[Node]) -> bool:
        """Whether it goes when these nodes do."""
        return not self.facts.must_keep_name(value) and all(use.node in nodes for use in value.uses)

    @lazy
    def _disputed(self) -> set[Node | None]:
        findings = self.facts.inference.findings
        return {self.facts.model.node_at(each.site) for each in findings if each.rule not in OF_DECLARATIONS}

    def _is_understood(self, graph: Graph) -> bool:
        """In the body of a faulty Loop, the engine's types may hold for the first iteration only."""
        while graph.owner is not None:
            if graph.owner in self._disputed or standard_signature_of(graph.owner) is None:
                return False
            graph = graph.owner.graph
        return True
