"""Chooses one way for each node, so that all agree on each tensor's place."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node, Value
from lsp_server.rewrite.freeing.refusal import Unproved
from lsp_server.rewrite.freeing.rows.places import BatchAxis, Way


class OpenWays:
    def __init__(self, node: Node, ways: list[Way]) -> None:
        self.node = node
        self.ways = ways
        """Those that are left, cheapest first. All place the same values."""
        self._all_ways = ways

    @property
    def is_forced(self) -> bool:
        """Whether a cheaper way reads the inputs where they are, and was given up for other nodes' sake."""
        chosen = self.ways[0]
        read = [value for value in self.node.inputs if value in chosen.places and value]
        return any(
            way.cost < chosen.cost and all(way.places[value] == chosen.places[value] for value in read)
            for way in self._all_ways
        )


class Solver:
    """Each decision is followed to its consequences at once. One that leaves a node no way is taken back."""

    def __init__(self, choices: Sequence[OpenWays], options: dict[Value, dict[BatchAxis, None]]) -> None:
        self.options = {value: set(places) for value, places in options.items()}
        self._choices: defaultdict[Value, list[OpenWays]] = defaultdict(list)
        for choice in choices:
            for value in choice.ways[0].places:
                self._choices[value].append(choice)
        self._old_options: dict[Value, set[BatchAxis]] = {}
        self._old_ways: dict[OpenWays, list[Way]] = {}
        self._settle(choices)

    def decide(self, alternatives: Iterable[dict[Value, BatchAxis]]) -> None:
        """Keeps the first that nothing contradicts. If there is none, it says why the first failed."""
        conflicts = []
        for places in alternatives:
            self._old_options, self._old_ways = {}, {}
            try:
                self._settle(
                    [each for value, place in places.items() for each in self._narrow(value, {place})]
                )
                return
            except Unproved as conflict:
                conflicts.append(conflict)
                self.options |= self._old_options
                for choice, ways in self._old_ways.items():
                    choice.ways = ways
        raise conflicts[0]

    def _settle(self, changed: Iterable[OpenWays]) -> None:
        waiting = dict.fromkeys(changed)
        while waiting:
            checkpoint()
            choice, _ = waiting.popitem()
            ways = [
                way
                for way in choice.ways
                if all(place in self.options[value] for value, place in way.places.items())
            ]
            if not ways:
                raise Unproved(f"{choice.node.label} and the nodes around it need the rows on different axes")
            self._old_ways.setdefault(choice, choice.ways)
            choice.ways = ways
            for value in ways[0].places:
                waiting |= dict.fromkeys(self._narrow(value, {way.places[value] for way in ways}))
            waiting.pop(choice, None)

    def _narrow(self, value: Value, places: set[BatchAxis]) -> list[OpenWays]:
        """Gives the choices that this may change."""
        if places == self.options[value]:
            return []
        self._old_options.setdefault(value, self.options[value])
        self.options[value] = places
        return self._choices[value]
