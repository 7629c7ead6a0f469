"""Finds layers that repeat in a row of boxes, by their structure and the names of their weights."""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from lsp_server.base.caching import lazy
from lsp_server.base.work import checkpoint
from lsp_server.draw.flow import Unit
from lsp_server.draw.meaning.parts import sources_of
from lsp_server.draw.runs import widths_before

_MOST_PERIODS_TRIED = 12
_LONGEST_PERIOD = 200
_LONGEST_WAY_TO_A_JOIN = 5
_FEWEST_UNITS = 8
_NUMBERED = re.compile(r"([^\W\d]\w*)[./](\d+)[./]")


class RowBox(NamedTuple):
    """One box of the row."""

    units: Sequence[Unit]
    signature: Hashable | None
    """Boxes that are alike share it. Glue has none, since it differs between layers that are alike."""
    is_follower: bool
    """Whether it completes what comes before it, as an activation does."""


class Repeat(NamedTuple):
    shared: list[int]
    """The boxes that serve several layers. They go before the first."""
    layers: list[list[int]]
    """With `shared`, these are one stretch of the row."""


def numbered_owners(units: Sequence[Unit]) -> set[tuple[str, str]]:
    """Such as ("layers", "3"), for a weight named "model.layers.3.mlp.weight"."""
    matches = (_NUMBERED.search(weight.name) for unit in units for weight in unit.weights)
    return {(match[1], match[2]) for match in matches if match}


class BoxRow:
    """Boxes in topological order. Any stretch of them can be closed without making a cycle."""

    def __init__(self, boxes: Sequence[RowBox]) -> None:
        self._boxes = boxes
        self._places = [place for place, box in enumerate(boxes) if box.signature is not None]
        numbers: dict[Hashable, int] = {}
        letters = ((boxes[place].signature, self._is_joined(place)) for place in self._places)
        self._text = [numbers.setdefault(letter, len(numbers)) for letter in letters]

    def _is_joined(self, place: int) -> bool:
        """Whether a residual connection ends right after the box. Such glue does tell boxes apart."""
        for before, box in pairwise(self._boxes[place : place + _LONGEST_WAY_TO_A_JOIN]):
            sources = sources_of(box.units[0])
            if box.signature is not None or before.units[-1] not in sources:
                break
            if len(sources) > 1 and _glue_of(box) == "Add":
                return True
        return False

    def repeats(self) -> Iterator[Repeat]:
        """From the first to the last. They do not overlap."""
        text, at, free = self._text, 0, 0
        following, last = [len(text)] * len(text), dict[int, int]()
        for index in reversed(range(len(text))):
            following[index] = last.get(text[index], len(text))
            last[text[index]] = index
        while at < len(text):
            checkpoint()
            period, length = self._longest_at(at, following)
            if not period:
                at += 1
                continue
            count = length // period
            starts = range(at, at + length % period + 1)
            first = min(starts, key=lambda start: self._cost(start, period)) if len(starts) > 1 else at
            cuts = self._cuts(first, period, count, free)
            for chain in self._chains(cuts):
                yield self._repeat(chain)
                free = chain[-1]
            at = first + period * count

    def _longest_at(self, at: int, following: list[int]) -> tuple[int, int]:
        """The period that repeats over the most boxes from here, and how far it holds."""
        text, best, again = self._text, (0, 0), following[at]
        for _ in range(_MOST_PERIODS_TRIED):
            period, end = again - at, again
            if at + 2 * period > len(text) or period > _LONGEST_PERIOD:
                break
            # A multiple of the best period holds exactly as far, unless that ends before it.
            if not best[0] or period % best[0] or period >= best[1]:
                while end < len(text) and text[end] == text[end - period]:
                    end += 1
                if end - at >= 2 * period and (end - at) // period * period > best[1]:
                    best = period, end - at
            again = following[again]
        return best

    def _cost(self, start: int, period: int) -> tuple[int, int, bool]:
        """A layer ends where few tensors cross, has weights of one number, and starts with real work."""
        places = self._places[start : start + period]
        owners = numbered_owners([unit for place in places for unit in self._boxes[place].units])
        width = self._widths[self._cut_before(start + period, 0)]
        return width, len({number for _, number in owners}), self._boxes[places[0]].is_follower

    @lazy
    def _widths(self) -> list[int]:
        return widths_before([box.units for box in self._boxes])

    @lazy
    def _place_of(self) -> dict[Unit, int]:
        return {unit: place for place, box in enumerate(self._boxes) for unit in box.units}

    def _cut_before(self, index: int, free: int) -> int:
        """The last of the narrowest places in the glue before a box."""
        earliest = max(free, self._places[index - 1] + 1 if index else 0)
        if earliest == self._places[index]:
            return earliest
        return min(range(self._places[index], earliest - 1, -1), key=self._widths.__getitem__)

    def _cuts(self, first: int, period: int, count: int, free: int) -> list[int]:
        starts = [self._cut_before(first + period * layer, free) for layer in range(count)]
        # The last layer ends with as much of the same glue as the one before it.
        end = self._places[first + period * count - 1] + 1
        for earlier in range(self._places[first + period * (count - 1) - 1] + 1, starts[-1]):
            if end == len(self._boxes) or _glue_of(self._boxes[end]) != _glue_of(self._boxes[earlier]):
                break
            end += 1
        return [*starts, end]

    def _chains(self, cuts: list[int]) -> Iterator[list[int]]:
        """The cuts of layers that are wired alike and feed each other, and so do not run side by side."""
        chains = [cuts[:2]]
        for start, end in pairwise(cuts[1:]):
            checkpoint()
            first = chains[-1][-2]
            if self._feeds(first, start, end) and self._wiring(first, start) == self._wiring(start, end):
                chains[-1].append(end)
            else:
                chains.append([start, end])
        for chain in chains:
            size = sum(len(box.units) for box in self._boxes[chain[0] : chain[-1]])
            if len(chain) > 2 and size >= max(_FEWEST_UNITS, 2 * (len(chain) - 1)):
                yield chain

    def _feeds(self, first: int, second: int, end: int) -> bool:
        """Whether the work of one layer reaches that of the next. Glue between them proves nothing."""
        reached = {place for place in range(first, second) if self._boxes[place].signature is not None}
        for place in range(first, end):
            if not reached.isdisjoint(self._sources(place)):
                if place >= second and self._boxes[place].signature is not None:
                    return True
                reached.add(place)
        return False

    def _wiring(self, start: int, end: int) -> list[set[int]]:
        """For each box of a layer that is no glue, the numbers of those that it reads, through any glue."""
        wiring: list[set[int]] = []
        origins: dict[int, set[int]] = {}
        for place in range(start, end):
            origins[place] = {number for source in self._sources(place) for number in origins.get(source, ())}
            if self._boxes[place].signature is not None:
                wiring.append(origins[place])
                origins[place] = {len(wiring)}
        return wiring

    def _sources(self, place: int) -> Iterator[int]:
        links = (link for unit in self._boxes[place].units for link in unit.incoming)
        return (self._place_of.get(link.source, -1) for link in links)

    def _repeat(self, cuts: list[int]) -> Repeat:
        independent: set[int] = set()
        for place in range(cuts[0], cuts[-1]):
            checkpoint()
            if self._boxes[place].signature is None and all(
                source < cuts[0] or source == place or source in independent
                for source in self._sources(place)
            ):
                independent.add(place)
        shared: set[int] = set()
        for start, end in reversed(list(pairwise(cuts))):
            for place in filter(independent.__contains__, reversed(range(start, end))):
                links = (link for unit in self._boxes[place].units for link in unit.outgoing)
                readers = (self._place_of.get(link.target, end) for link in links)
                if any(reader >= end or reader in shared for reader in readers):
                    shared.add(place)
        layers = [[place for place in range(*ends) if place not in shared] for ends in pairwise(cuts)]
        return Repeat(sorted(shared), layers)


def _glue_of(box: RowBox) -> str | None:
    node = box.units[0].node
    return node.op_type if node and box.signature is None else None
