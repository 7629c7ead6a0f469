"""Remembers what a joined value was joined from.

A join is an ordinary value that holds on every path, so code that never asks for more stays right. The
alternatives go by the value's identity: whatever is derived from it has none, unless it is given some.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple, TypeVar

from lsp_server.callers.call_sites import Guard
from lsp_server.callers.linking import HOLE
from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import Value

_MOST_STRINGS = 16
_MOST_SIDES = 4
_Joined = TypeVar("_Joined", bound=Value)


class Sides(NamedTuple):
    """Some of the values that the paths of one fork gave. Each may really occur."""

    joined: Value
    made: int
    """The time at which the paths met."""
    values: dict[str, Value]
    """By what must happen for each, as in "when the branch on line 9 is taken"."""


class Choices:
    def __init__(self) -> None:
        # Holding the joined value keeps its identity from being used again.
        self._strings: dict[int, tuple[String, tuple[String, ...]]] = {}
        self._sides: dict[int, Sides] = {}
        self._joined: set[int] = set()
        """The keys of both."""
        self._measured: dict[int, Array] = {}
        self._tests: dict[int, tuple[str, bool]] = {}
        """By a fork's time, what its first branch tests, and the outcome that leads into that branch."""
        self.on_flags: set[int] = set()
        """The times of the forks that a flag of the settings decides today."""

    def strings(self, value: Value | None) -> tuple[String, ...]:
        """All that a joined string may be. A few of them may never occur."""
        found = self._strings.get(id(value))
        return found[1] if found else ()

    def sides(self, value: Value | None) -> Sides | None:
        return self._sides.get(id(value))

    def note_measured(self, array: Array) -> None:
        """Code that looks at an array's size or type may leave it alone just when that is right."""
        self._measured[id(array)] = array

    def note_test(self, fork: int, condition: str) -> None:
        """A flag often keeps its name on its way from an object into a helper."""
        tested = condition.removeprefix("not ")
        self._tests[fork] = tested.removeprefix("self."), tested == condition

    def contradict(self, guards: Sequence[Guard]) -> bool:
        """Whether a path needs one condition both to hold and to fail, so that it is hardly ever taken."""
        outcomes: dict[str, bool] = {}
        for guard in guards:
            if test := self._tests.get(guard.fork):
                outcome = test[1] == (guard.branch == 0)
                if outcomes.setdefault(test[0], outcome) != outcome:
                    return True
        return False

    @property
    def is_empty(self) -> bool:
        return not self._joined

    def has_any(self, values: Iterable[Value]) -> bool:
        return bool(self._joined) and not self._joined.isdisjoint(map(id, values))

    def bare(self, value: _Joined) -> _Joined:
        """An equal value without alternatives."""
        return copy(value) if isinstance(value, String | Array) and self.has_any([value]) else value

    def one_of(self, strings: Sequence[String]) -> String:
        by_text: dict[str, String] = {}
        for string in (each for given in strings for each in self.strings(given) or (given,)):
            if string.text not in by_text or string.trust > by_text[string.text].trust:
                by_text[string.text] = string
        options = tuple(by_text.values())
        if len(options) == 1:
            return options[0]
        if options == self.strings(strings[0]):
            return strings[0]
        joined = String(HOLE, is_path=options[0].is_path)
        return joined if len(options) > _MOST_STRINGS or HOLE in by_text else self._with(joined, options)

    def _with(self, joined: String, options: tuple[String, ...]) -> String:
        joined = replace(joined)
        self._strings[id(joined)] = joined, options
        self._joined.add(id(joined))
        return joined

    def mapped(self, value: String, change: Callable[[String], String]) -> String:
        options = self.strings(value)
        return self._with(change(value), tuple(map(change, options))) if options else change(value)

    def with_sides(self, joined: Value, made: int, values: dict[str, Value]) -> Value:
        if isinstance(joined, Array):
            values = {
                side: value
                for side, value in values.items()
                if value != joined
                and id(value) not in self._measured
                # Code that casts an image on one branch expects it to have that type on the other.
                and not (isinstance(value, Array) and value.is_raw and not value.dtype)
            }
            joined = copy(joined) if values else self.bare(joined)
        if values:
            self._sides[id(joined)] = Sides(joined, made, dict([*values.items()][:_MOST_SIDES]))
            self._joined.add(id(joined))
        return joined

    def with_each_string(self, values: Sequence[Value]) -> list[list[Value]]:
        """The values, with each combination of their strings. Empty when there are none, or too many."""
        sets = {id(value): options for value in values if (options := self.strings(value))}
        if not sets or prod(map(len, sets.values())) > _MOST_STRINGS:
            return []
        picks = (dict(zip(sets, picked, strict=True)) for picked in product(*sets.values()))
        return [[pick.get(id(value), value) for value in values] for pick in picks]

    def on_each_side(self, values: Sequence[Value]) -> tuple[int, dict[str, list[Value]]]:
        """The values on each side of their latest fork, and its time.

        Two forks may rest on one condition, so the sides of different forks are never combined.
        """
        found = [self.sides(value) for value in values]
        made = max((sides.made for sides in found if sides), default=0)
        latest = [sides.values if sides and sides.made == made else {} for sides in found]
        pairs = list(zip(latest, values, strict=True))
        return made, {
            side: [own.get(side, value) for own, value in pairs] for sides in latest for side in sides
        }
