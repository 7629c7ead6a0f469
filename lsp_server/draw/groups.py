"""The boxes that open and close."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from lsp_server.base.caching import lazy
from lsp_server.draw.flow import Unit
from lsp_server.draw.meaning.parts import Block, Parts, Step
from lsp_server.model.graph import Node

NEARLY_ALL = 0.9
"""A part with this share of the whole needs no box of its own."""


class GroupKind(StrEnum):
    MODULE = "module"
    """A module that the exporter named."""
    BLOCK = "block"
    """A part that was recognised by what it computes."""
    LAYER = "layer"
    """A stretch that repeats, and that is no module."""
    STACK = "stack"
    """Layers that are alike, each of which feeds the next."""
    SECTION = "section"
    """The nodes between two modules, or a stretch of what has many parts."""
    BUNDLE = "bundle"
    """Inputs, outputs or unused weights."""


class Line(NamedTuple):
    part: str
    words: str = ""


class Contents(NamedTuple):
    """What a closed box says that it is made of."""

    lines: list[Line]
    is_complete: bool
    """Whether the lines name every step but the glue."""
    aside: str = ""


class Repetition(NamedTuple):
    layer_count: int
    noun: str
    first: Group

    @property
    def title(self) -> str:
        return times(self.layer_count, self.noun)


@dataclass(eq=False)
class Group:
    kind: GroupKind
    name: str
    """Unique in its graph, such as "encoder/layer.0"."""
    title: str
    units: list[Unit]
    parts: Parts
    children: list[Item] = field(default_factory=list)
    block: Block | None = None
    repetition: Repetition | None = None
    """For a stack, and for a module that is nothing but one."""
    contents: Contents | None = None
    """Kept by `contents_of`."""

    def is_like(self, other: Group) -> bool:
        """Whether they have the same steps, and names that differ only in their numbers."""
        return self._pattern == other._pattern and self.steps == other.steps

    @lazy
    def _pattern(self) -> str:
        return unnumbered(self.name)

    @lazy
    def node_count(self) -> int:
        return sum(1 + len(unit.folded) for unit in self.units if unit.node)

    @lazy
    def operators(self) -> Counter[str]:
        return Counter(unit.node.op_type for unit in self.units if unit.node)

    @lazy
    def parameter_count(self) -> int:
        return parameters_of(self.units)

    @lazy
    def steps(self) -> list[Step]:
        return self.parts.steps_of(self.units)


Item = Group | Unit


def units_of(item: Item) -> list[Unit]:
    return item.units if isinstance(item, Group) else [item]


def units_in(items: list[Item]) -> list[Unit]:
    return [unit for item in items for unit in units_of(item)]


def nodes_of(item: Item) -> list[Node]:
    """All that a box stands for. A card's own node comes first."""
    return [node for unit in units_of(item) if unit.node for node in (unit.node, *unit.folded)]


def parameters_of(units: list[Unit]) -> int:
    return sum({weight: size for unit in units for weight, size in unit.weights.items()}.values())


def times(count: int, title: str) -> str:
    return title if count == 1 else f"{count:,} \N{MULTIPLICATION SIGN} {title}"


def unnumbered(name: str) -> str:
    return re.sub(r" \(\d+\)|[._# ]?\d+", "", name)
