"""What the panel is told. Every text in these is plain, except where a field says Markdown."""

import json
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lsp_server.base.diagnostics import Severity
from lsp_server.base.errors import UsageError
from lsp_server.draw import DrawOptions
from lsp_server.ide.records import Command

Kind = Literal["graph", "group", "node", "tensor", "output"]


class Selectable(NamedTuple):
    """The panel holds it as a string, its target. It is made of names, so it outlives edits."""

    graph: str
    kind: Kind
    name: str = ""

    def __str__(self) -> str:
        return json.dumps(self)

    @staticmethod
    def parse(text: str) -> "Selectable":
        try:
            graph, kind, name = json.loads(text)
            return Selectable(str(graph), kind, str(name))
        except (ValueError, TypeError) as error:
            raise UsageError("That is not a target that the server gave out") from error


@dataclass(frozen=True)
class ViewRequest:
    options: DrawOptions
    selected: Selectable | None = None
    open: Selectable | None = None
    close: Selectable | None = None
    reveal: Selectable | None = None
    """Opens the way to it."""
    unhide: bool = False
    """Whether to switch shape arithmetic on, if what is revealed is a part of it."""
    ranked: int = 0
    """How many entries the legend's ranking is to have, if more than it starts with."""


@dataclass(frozen=True)
class Link:
    label: str
    target: str
    detail: str
    kind: Kind
    """The panel picks an icon from it."""
    colour: str = ""
    """Shown in the place of the icon."""


@dataclass(frozen=True)
class Choice:
    """A button that leads to another view."""

    title: str
    options: DrawOptions


@dataclass(frozen=True)
class Focus:
    title: str
    choices: list[Choice]
    can_save: bool


@dataclass(frozen=True)
class Part:
    """One element of the picture, which has `id` in the SVG."""

    id: str
    kind: Literal["card", "closed", "open", "edge"]
    target: str
    label: str
    parent: str | None = None
    """The id of the open group around it."""
    ends: tuple[str, ...] = ()
    """The ids of an edge's source and target."""
    entrances: list[Link] = field(default_factory=list)
    """The graphs that can be entered from a card, each labelled as its row is."""
    rows: list[str | None] = field(default_factory=list)
    """For each row of a card, the target that a click on it selects in place of the card's own."""


@dataclass(frozen=True)
class ColourChoice:
    title: str
    colour: str
    """The value of the drawing option."""
    job: str | None
    """The run of the model that must come first."""


@dataclass(frozen=True)
class Swatch:
    label: str
    colour: str


@dataclass(frozen=True)
class Legend:
    title: str
    swatches: list[Swatch]
    notes: list[str]
    ranking: list[Link]
    total: int


@dataclass(frozen=True)
class GraphView:
    dot: str
    options: DrawOptions
    """Those of the request, after whatever it opened, closed or revealed."""
    parts: list[Part]
    start: list[str]
    """The ids of the boxes that hold the inputs."""
    marked: list[str]
    """The ids of the parts that draw the selection, or stand for it."""
    breadcrumbs: list[Link]
    focus: Focus | None
    summary: str
    notice: str
    shows_shape_arithmetic: bool
    is_partial: bool
    """Whether the model's text has syntax errors, so that parts of it may be missing."""
    colourings: list[ColourChoice]
    legend: Legend | None


@dataclass(frozen=True)
class Hits:
    links: list[Link]
    total: int


@dataclass(frozen=True)
class Fault:
    severity: Severity
    rule: str
    message: str
    target: str | None
    fixes: list[Command]


@dataclass(frozen=True)
class Row(Link):
    """A line of the sidebar. One that only states a fact, such as an attribute, has an empty target."""

    role: str = ""
    """What the operator calls this input or output."""
    values: str | None = None
    """The address of its values, for the tensor viewer."""


@dataclass(frozen=True)
class LinkList:
    title: str
    links: list[Row]
    total: int


@dataclass(frozen=True)
class Details:
    markdown: str
    faults: list[Fault]
    fault_count: int
    choices: list[Choice]
    lists: list[LinkList]
    has_text: bool = False
    """Whether the selection has a place in the model's text."""
    is_pending: bool = False
    """Whether a part of the card is still being computed, so that asking again will give more."""
    edits: list[Command] = field(default_factory=list)
    values: str | None = None
    """The address of the selection's values, for the tensor viewer."""
