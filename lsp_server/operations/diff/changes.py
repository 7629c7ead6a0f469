"""The result of comparing two models."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lsp_server.model.graph import Node, Value
from lsp_server.model.matching.nodes import Counterparts

Section = Literal["signature", "opset", "metadata", "nodes", "weights"]
Kind = Literal["added", "removed", "changed", "unknown"]

SECTIONS: tuple[Section, ...] = ("signature", "opset", "metadata", "nodes", "weights")


class Distance(NamedTuple):
    """How far the values of two tensors of one shape are apart."""

    elements: int
    changed: int
    largest: float | None = None
    """The largest difference between two finite elements."""
    relative: float | None = None
    """The Euclidean norm of the difference, divided by that of the old values."""


@dataclass(frozen=True)
class Change:
    section: Section
    kind: Kind
    """Weights that could not be read are "unknown"."""
    category: str
    """What the subject is, such as "input" or "MatMul"."""
    subject: str
    """Its name in the new model, or in the old one if it was removed."""
    detail: str = ""
    breaks: str | None = None
    """Which callers of the old model fail with the new one."""
    scope: str = ""
    """The subgraph or function that the subject lies in."""
    distance: Distance | None = None
    precision: str | None = None
    """For a change that quantizing or another float type explains, what it is, such as "float32 → int8"."""
    places: tuple[Node | Value, ...] = field(default=(), compare=False)
    """What it concerns, in either model: the node, a weight's readers, or an input or output."""


class Side(NamedTuple):
    name: str
    nodes: int
    parameters: int


@dataclass(frozen=True)
class Comparison:
    old: Side
    new: Side
    changes: tuple[Change, ...]
    notes: tuple[str, ...] = ()
    """What kept the comparison from being complete."""
    counterparts: Counterparts = field(default_factory=Counterparts, compare=False)

    @property
    def breaking(self) -> list[Change]:
        return [change for change in self.changes if change.breaks]
