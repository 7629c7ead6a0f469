"""A number for each node, by which a drawing is coloured."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lsp_server.base.wording import percentage
from lsp_server.draw.groups import Group, Item, nodes_of
from lsp_server.draw.palette import Palette
from lsp_server.draw.view import Edge
from lsp_server.model.graph import Graph, Node

_SHARES = (0.001, 0.01, 0.05, 0.2)
_SHARE_LABELS = ("under 0.1%", "0.1 to 1%", "1 to 5%", "5 to 20%", "over 20%")


class Scale(NamedTuple):
    """Five steps, the mildest first. They are fixed, so a node keeps its colour as modules open and close."""

    bounds: Sequence[float]
    labels: Sequence[str]


class Reading(NamedTuple):
    """What a measure says of one box."""

    text: str
    step: int | None
    details: Sequence[str] = ()
    """Further rows for its card."""
    is_gone: bool = False
    """Whether the box stands for what a model no longer has."""


@dataclass(frozen=True)
class Measure:
    title: str
    amounts: Mapping[Node, float]
    """The larger, the more it matters. That of a node includes its bodies and the function that it calls."""
    wording: Callable[[float], str]
    total: float = 0
    """For amounts that add up. They are coloured by their share of this, and a module has their sum."""
    scale: Scale | None = None
    """For amounts whose sum means nothing. A module has the worst of them."""
    remarks: Mapping[Node, str] = field(default_factory=dict)
    """What a node says in the place of its amount, such as "fused into Conv"."""
    first: Sequence[Node] = ()
    """The nodes that head the ranking, whatever their amounts."""
    notes: Sequence[str] = ()
    """Sentences on what was found, how it was measured, and what could not be seen."""

    @property
    def labels(self) -> Sequence[str]:
        return self.scale.labels if self.scale else _SHARE_LABELS

    def fills(self, palette: Palette) -> Sequence[str]:
        """One for each label."""
        return palette.heat

    def is_gone(self, edge: Edge) -> bool:
        return False

    def read_box(self, item: Item) -> Reading | None:
        return self.read(nodes_of(item), isinstance(item, Group))

    def read(self, nodes: Sequence[Node], is_module: bool = False) -> Reading | None:
        """For the nodes that one box stands for. A card's own node comes first."""
        measured = [node for node in nodes if node in self.amounts]
        if not measured:
            remark = None if is_module or not nodes else self.remarks.get(nodes[0])
            return Reading(remark, None) if remark else None
        if self.scale is None:
            amount = sum(self.amounts[node] for node in measured)
            share = amount / self.total if self.total else 0
            return Reading(f"{self.wording(amount)}, {percentage(share)}", bisect_right(_SHARES, share))
        worst = max(measured, key=self.amounts.__getitem__)
        text = self.remarks.get(worst) or self.wording(self.amounts[worst])
        step = bisect_right(self.scale.bounds, self.amounts[worst])
        return Reading(f"worst: {text}" if is_module else text, step)

    def ranked(self, graph: Graph) -> list[Node]:
        by_amount: Iterable[Node] = sorted(self.amounts, key=self.amounts.__getitem__, reverse=True)
        return [node for node in dict.fromkeys([*self.first, *by_amount]) if node.graph is graph]
