"""What the graph needs of the dims of its inputs, in words."""

import math
from collections.abc import Collection
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from lsp_server.base.wording import listed
from lsp_server.base.work import checkpoint
from lsp_server.shapes.dims import Dim, Expr, evaluate, names_in, terms_of
from lsp_server.shapes.facts import LARGEST_SIZE, Facts

_MOST_EQUATIONS = 8
_LONGEST_PERIOD = 128


class Needs(NamedTuple):
    """What every run that succeeds has in common, for one dim of the inputs."""

    lowest: int
    highest: int
    equations: tuple[tuple[Dim, Dim], ...]
    is_baked: bool
    """Whether it was reported as a baked size, by itself or in a product with other dims."""
    is_complete: bool = True
    """False when some node needs more of it, such as a bound on its sum with another dim."""


class Conditions:
    def __init__(self) -> None:
        self.baked: dict[str, str] = {}
        """The dims that were reported to work at one size only, each with its condition."""
        self.baked_sizes: dict[str, int] = {}
        self.narrowed: set[str] = set()
        """The dims that were reported to work at a few sizes only."""
        self.entangled: set[str] = set()
        """The dims that some node relates to other sizes in a way that no bound captures."""
        self.unstated: set[str] = set()
        """The dims of which some node needs more than their bounds and equations say."""
        self._equations: dict[str, dict[tuple[Dim, Dim], str]] = {}

    def add_equation(self, left: Dim, right: Dim, exception: str = "") -> None:
        left, right = sorted((left, right), key=lambda dim: (isinstance(dim, int), len(str(dim)), str(dim)))
        for name in names_in(left, right):
            equations = self._equations.setdefault(name, {})
            if len(equations) < _MOST_EQUATIONS:
                equations[left, right] = exception and equations.get((left, right), exception)
            elif (left, right) not in equations:
                self.unstated.add(name)

    def add_unstated(self, names: Collection[str]) -> None:
        self.entangled.update(names)
        self.unstated.update(names)

    def needs(self, name: str, facts: Facts) -> Needs:
        size = self.baked_sizes.get(name)
        lowest, highest = size or facts.lowest(Expr(name)), size or facts.highest(Expr(name))
        equations = tuple(self._equations.get(name, ()))
        return Needs(lowest, highest, equations, name in self.baked, name not in self.unstated)

    def describe(self, name: str, facts: Facts) -> list[str]:
        checkpoint()
        if name in self.baked:
            return [self.baked[name]]
        lowest, highest = facts.lowest(Expr(name)), facts.highest(Expr(name))
        phrases = [f"{name} is at least {lowest}"] if lowest > 1 else []
        if highest < LARGEST_SIZE >> 16:
            phrases.append(f"{name} is at most {highest}")
        equations = self._equations.get(name, {})
        own = [sides for sides in equations if len(names_in(*sides)) == 1]
        if own and (pattern := _pattern(name, own, max(lowest, 2))):
            phrases.append(pattern)
            equations = {sides: rest for sides, rest in equations.items() if sides not in own}
        return phrases + [_equation_text(*sides) + rest for sides, rest in equations.items()]


def _equation_text(left: Dim, right: Dim) -> str:
    for dim, rounded in ((left, right), (right, left)):
        factor = math.gcd(*terms_of(rounded).values())
        with suppress(ArithmeticError):
            if isinstance(rounded, Expr) and factor > 1 and rounded == dim // factor * factor:
                return f"{dim} is a multiple of {factor}"
    return f"{left} is {right}"


def _pattern(name: str, equations: list[tuple[Dim, Dim]], start: int) -> str | None:
    """Says which sizes solve equations that repeat, as those of a chain of strides and upsamplings do."""
    sizes = range(start, start + 3 * _LONGEST_PERIOD)
    works = [
        all(evaluate(left, {name: size}) == evaluate(right, {name: size}) for left, right in equations)
        for size in sizes
    ]
    period = next((p for p in range(2, _LONGEST_PERIOD + 1) if works[p:] == works[:-p]), None)
    if period is None or all(works) or not any(works):
        return None
    remainders = sorted(size % period for size, fits in zip(sizes[:period], works, strict=False) if fits)
    if remainders == [0]:
        return f"{name} is a multiple of {period}"
    runs = [
        [remainder for _, remainder in run]
        for _, run in groupby(enumerate(remainders), lambda p: p[1] - p[0])
    ]
    choices = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"{name} % {period} is {listed(choices, conjunction='or')}"
