"""What the engine takes for granted, although onnxruntime lets a caller or a model do otherwise."""

from collections.abc import Iterator
from dataclasses import replace
from enum import Flag, auto

from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import listed, quote
from lsp_server.model.graph import Node, Value
from lsp_server.model.reachability import reach
from lsp_server.model.sites import Finding


class Assumption(Flag):
    SHARED_NAMES = auto()
    """Axes of one name have one size."""
    EXPRESSIONS = auto()
    """An axis that is declared as `past + seq` has that size."""
    DEFAULTS = auto()
    """An input that has an initializer is not fed."""
    DECLARATIONS = auto()
    """An operator without a rule gives the shapes that onnx, or else the model, declares for it."""
    CALLS = auto()
    """A function runs only in the calls that the engine has followed."""
    PLAIN_ZEROS = auto()
    """No empty axis is broadcast against a dynamic 1, and Reshape copies no axis for a computed 0."""


EVERYTHING = ~Assumption(0)
NOTHING = Assumption(0)


def as_warning(
    finding: Finding, node: Node | None, shared: dict[str, list[Value]], defaults: list[Value]
) -> Finding:
    """Names the assumptions on the way to a node, or all of them where it depends on none directly."""
    sources = {value for other in reach([node] if node else [], _feeders) for value in other.reads}
    names = [name for name, inputs in shared.items() if not sources.isdisjoint(inputs)]
    kept = [value for value in defaults if value in sources]
    if not names and not kept:
        names, kept = list(shared), defaults
    message = f"{finding.message}. This assumes that {' and that '.join(_phrases(names, kept))}"
    return replace(finding, severity=Severity.WARNING, message=message)


def _feeders(node: Node) -> list[Node]:
    nodes = [value.producer or value.graph.owner for value in node.reads]
    return list(filter(None, nodes))


def _phrases(names: list[str], defaults: list[Value]) -> Iterator[str]:
    if names:
        yield f"all axes named {listed(list(map(quote, names)), conjunction='or')} have one size"
    if defaults:
        inputs = listed([quote(value.name) for value in defaults], conjunction="or")
        yield f"no caller overrides the initializer of input {inputs}"
