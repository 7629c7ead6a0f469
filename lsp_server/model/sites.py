"""Places in a model, and findings about them. A source map turns a site into a span of text."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from lsp_server.base.diagnostics import Severity

GraphPath = tuple[int, ...]
"""`(MAIN,)` or `(function index,)`, then for each level of nesting the index of the node, of its attribute,
and of the graph in that attribute (0 unless the attribute is a list of graphs)."""

MAIN = -1


class Part(Enum):
    MODEL = auto()
    """The model's header, where its IR version stands."""
    OPSET = auto()
    """Entry `index` of the model's opset imports, or of a function's."""
    GRAPH = auto()
    """The name of the graph or function."""
    INPUT = auto()
    OUTPUT = auto()
    INITIALIZER = auto()
    SPARSE_INITIALIZER = auto()
    VALUE_INFO = auto()
    NODE = auto()
    """The operator of node `index`."""
    NODE_INPUT = auto()
    NODE_OUTPUT = auto()
    ATTRIBUTE = auto()

    # Enum's own hash is written in Python, and sites are keys throughout.
    __hash__ = object.__hash__


IN_NODE = (Part.NODE, Part.NODE_INPUT, Part.NODE_OUTPUT, Part.ATTRIBUTE)
"""The parts whose `index` is that of a node."""


class Site(NamedTuple):
    """Entry `index` of one of a graph's lists. `slot` picks a node's input, output or attribute."""

    graph: GraphPath
    part: Part
    index: int = 0  # type: ignore[assignment]
    slot: int = 0


MODEL_SITE = Site((MAIN,), Part.MODEL)


class Note(NamedTuple):
    """Another place that explains a finding."""

    site: Site
    message: str


@dataclass(frozen=True)
class Finding:
    """A diagnostic about a model, before it has a place in a text."""

    rule: str
    severity: Severity
    message: str
    site: Site
    subject: str | None = None
    notes: tuple[Note, ...] = ()
