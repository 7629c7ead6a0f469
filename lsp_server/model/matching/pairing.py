"""Matches the nodes of two models through quantization and changes of precision."""

from collections.abc import Sequence

from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.matching import roles
from lsp_server.model.matching.absorbing import absorb, absorbable_in
from lsp_server.model.matching.nodes import Counterparts, NodeMatcher
from lsp_server.model.matching.plain import Passed, PlainModel
from lsp_server.model.matching.tensors import TensorMatcher
from lsp_server.model.matching.traits import Traits


class Pairing:
    """The nodes that compute are matched first, and then those between them that only one model may have."""

    def __init__(self, old: PlainModel, new: PlainModel) -> None:
        self.counterparts = Counterparts()
        self.fused_into: dict[Node, Node] = {}
        """For a node without a counterpart, the operator of a vendor's that seems to do its work."""
        self._old, self._new = old, new
        self._is_quantized = old.is_quantized or new.is_quantized
        self._rounds: list[tuple[Passed, Passed]] = [(dict(old.passed), dict(new.passed))]
        if self._is_quantized:
            self._rounds.insert(0, (absorbable_in(old) | old.passed, absorbable_in(new) | new.passed))
        if old.passed and new.passed:
            self._rounds.append(({}, {}))

    def match(
        self,
        old: Graph,
        new: Graph,
        inputs: Sequence[tuple[Value, Value]],
        outputs: Sequence[tuple[Value | None, Value | None]],
    ) -> None:
        """The graphs around these must have been matched before."""
        self.counterparts.graphs[old] = new
        for before, after in self._rounds:
            sides = (
                Traits(old, self._old, before, self._is_quantized),
                Traits(new, self._new, after, self._is_quantized),
            )
            ends = [(self._old.source(a, before), self._new.source(b, after)) for a, b in outputs]
            NodeMatcher(*sides, self.counterparts).run(inputs, ends)
        if self._is_quantized:
            for graph, plain, other in ((old, self._old, self._new), (new, self._new, self._old)):
                for node in graph.sorted_nodes:
                    if node not in self.counterparts.nodes and node not in plain.passed:
                        absorb(node, plain, other, self.counterparts)
        self._find_fusions(old, new, self._old)
        self._find_fusions(new, old, self._new)

    def _find_fusions(self, graph: Graph, other: Graph, plain: PlainModel) -> None:
        nodes, values = self.counterparts.nodes, self.counterparts.values
        fused = {
            node for node in other.nodes if node.domain and node not in nodes and not roles.converts(node)
        }
        if not fused:
            return
        pairs = ((value, values[value]) for value in graph.values.values() if value in values)
        matcher, placed = TensorMatcher(graph, other, pairs, values), set[Value]()
        for value in roles.outputs_of([node for node in plain.nodes_of(graph) if node not in nodes]):
            # With no values to go by, only a lead that kept its name is firm enough.
            namesake = other.values.get(value.name)
            if namesake is None or namesake.producer not in fused:
                continue
            # After a fused node that was not placed, the step would take in that one's nodes too.
            is_next = not any(
                each.producer in fused and each not in placed for each in namesake.producer.reads
            )
            if is_next and any(lead.is_convincing for lead in matcher.leads(value, {namesake}.__contains__)):
                self.fused_into |= dict.fromkeys(matcher.step_of(value), namesake.producer)
            matcher.pair(value, [namesake])
            placed.add(namesake)


def match_tensors(
    old: Model, new: Model, inputs: Sequence[tuple[Value, Value]], outputs: Sequence[tuple[Value, Value]]
) -> TensorMatcher:
    """For a caller that chooses among the leads of the main graphs itself, such as by the values of a run."""
    # A Cast that is wrongly looked through only costs a lead, so no types need be inferred.
    pairing = Pairing(*(PlainModel(model, is_float=lambda _: True) for model in (old, new)))
    pairing.match(old.main, new.main, inputs, outputs)
    return TensorMatcher(old.main, new.main, inputs, pairing.counterparts.values)
