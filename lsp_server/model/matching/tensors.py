"""Pairs the tensors of two graphs, in the order in which the old one computes them.

A tensor's counterpart lies a few nodes after those of the tensors that it is made from. The matcher lists
such leads with what speaks for each, and its caller chooses: by that alone, or by values too. Leaving a
tensor unpaired is safe, since its node then counts as a part of the next step.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.matching import roles
from lsp_server.model.reachability import reach

_LONGEST_STEP = 24
"""A fused attention stands for a chain of about 15 nodes."""
_FARTHEST_LEAD = 10
_MOST_SOURCES = 6
_MOST_LEADS_OF_A_SOURCE = 64


class Lead(NamedTuple):
    """A tensor of the new graph that may be an old one. The rest is how the two compare."""

    copies: list[Value]
    """The tensor, and then its rounded copies up to the one that is read."""
    is_expected: bool = False
    """Its node was matched with the old one's, or else it has the old one's name."""
    is_made_alike: bool = False
    """Its last node is the same kind of operator."""
    shares_an_operator: bool = False
    """Any of the nodes of its step is."""
    has_same_sources: bool = False
    """It is made from the same paired tensors, and with as many products."""
    is_read_alike: bool = False

    @property
    def is_plausible(self) -> bool:
        return self.has_same_sources or (self.is_expected and self.is_made_alike)

    @property
    def is_convincing(self) -> bool:
        """Whether it is the counterpart even if its values are quite different."""
        return self.is_plausible and self.is_read_alike

    @property
    def strength(self) -> tuple[bool, ...]:
        return self.is_convincing, self.has_same_sources, self.is_expected, self.is_made_alike


class TensorMatcher:
    def __init__(
        self,
        old: Graph,
        new: Graph,
        inputs: Iterable[tuple[Value, Value]],
        counterparts: Mapping[Value, Value],
    ) -> None:
        """`counterparts` are the outputs of nodes that were matched one for one."""
        self._counterparts = counterparts
        self.pairs: dict[Value, Value] = {}
        """From the old graph to the new."""
        self._new = new
        self._originals: dict[Value, Value] = {}
        self._data = roles.data_in(old) | roles.data_in(new)
        for before, after in inputs:
            self.pair(before, [after])

    def pair(self, old: Value, copies: list[Value]) -> None:
        self.pairs[old] = copies[-1]
        self._originals |= dict.fromkeys(copies, old)

    def leads(self, old: Value, fits: Callable[[Value], bool] = lambda _: True) -> list[Lead]:
        """The strongest first, and among equals the nearest."""
        behind = self._behind(old, self.pairs)
        sources = [self.pairs[value] for value in behind if value in self.pairs][:_MOST_SOURCES]
        expected = self._expected(old)
        near = (
            islice(reach([each], self._next, _FARTHEST_LEAD), _MOST_LEADS_OF_A_SOURCE) for each in sources
        )
        found = dict.fromkeys([*(value for values in near for value in values), *filter(None, [expected])])
        leads = [
            self._lead(old, behind, new, new is expected)
            for new in found
            if new not in self._originals and self._can_be(old, new) and fits(new)
        ]
        return sorted(leads, key=lambda lead: lead.strength, reverse=True)

    def step_of(self, old: Value) -> list[Node]:
        """The nodes that lead to it from paired tensors, in order: what one node of the new graph may do."""
        behind = (value for value in self._behind(old, self.pairs) if value is old or value not in self.pairs)
        nodes = {
            value.producer
            for value in behind
            if value.producer and (value is old or {old, value} <= self._data)
        }
        return sorted(nodes, key=lambda node: node.index)

    def _lead(self, old: Value, behind_old: list[Value], new: Value, is_expected: bool) -> Lead:
        assert old.producer and new.producer
        behind = self._behind(new, self._originals)
        sources = {self._originals[value] for value in behind if value in self._originals}
        old_step, new_step = _makers(behind_old, self.pairs), _makers(behind, self._originals)
        has_same_sources = (
            # Sizes and constants have no data to tell them apart.
            {old, new} <= self._data
            and sources & self._data == {value for value in behind_old if value in self.pairs} & self._data
            and roles.carries(old.producer) == roles.carries(new.producer)
            and _does_the_work(old_step, new_step)
            and _is_whole(new_step, behind)
            # A square matrix keeps its shape when the Transpose is folded into its reader.
            and (not old.producer.is_op("Transpose") or any(node.is_op("Transpose") for node in new_step))
        )
        return Lead(
            roles.roundings_of(new, old),
            is_expected,
            roles.family(old.producer) == roles.family(new.producer),
            not set(map(roles.family, old_step)).isdisjoint(map(roles.family, new_step)),
            has_same_sources,
            roles.uses_of(old, self._data) == roles.uses_of(new, self._data),
        )

    def _expected(self, old: Value) -> Value | None:
        """Converters leave a tensor's name to its last copy, so this goes back to the first."""
        new = self._counterparts.get(old) or self._new.values.get(old.name)
        while new and new.producer and roles.carries(new.producer) and not roles.carries(old.producer):
            if (source := new.producer.input(0)) is None or source.producer is None:
                break
            new = source
        return new

    def _can_be(self, old: Value, new: Value) -> bool:
        is_copy = roles.carries(new.producer) and not roles.carries(old.producer)
        return new.producer is not None and new.stored is None and not is_copy

    def _next(self, value: Value) -> Iterator[Value]:
        return (each for each in roles.outputs_of(value.consumers) if each not in self._originals)

    def _behind(self, value: Value, paired: Container[Value]) -> list[Value]:
        """It, and what it is computed from, back to paired tensors. Nearest first."""

        def operands(each: Value) -> list[Value]:
            node = each.producer if each is value or each not in paired else None
            # A tensor that only lends its size is no source.
            return [] if node is None or (node.is_op("Shape", "Size") and each is not value) else node.reads

        return list(reach([value], operands, _LONGEST_STEP))


def _makers(values: list[Value], paired: Container[Value]) -> set[Node]:
    return {value.producer for value in values if value.producer and value not in paired}


def _is_whole(step: set[Node], behind: list[Value]) -> bool:
    """Whether the walk back got to paired tensors everywhere, before it gave up."""
    return {value for node in step if not node.is_op("Shape", "Size") for value in node.reads} <= set(behind)


def _does_the_work(old: set[Node], new: set[Node]) -> bool:
    """An operator of a vendor's, such as Attention, may hold any number of products."""
    before, after = (sum(map(roles.is_product, nodes)) for nodes in (old, new))
    is_opaque = any(node.domain and not roles.is_product(node) and not roles.carries(node) for node in new)
    activations = (node.attribute("activation") for node in new if node.domain and roles.is_product(node))
    is_covered = all(any(node.op_type == name for node in old) for name in activations if name)
    return is_covered and (before == after or (before > after and is_opaque))
