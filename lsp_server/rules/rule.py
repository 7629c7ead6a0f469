"""What a rule is.

A rule is one module, named for the offence, that defines `RULE`. The module's docstring is the rule's page
in the manual, and each `onnx` code block in it runs as a test.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lsp_server.base.caching import lazy
from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.settings import Settings
from lsp_server.base.wording import plural
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.model.sites import Note, Site
from lsp_server.rules.calls import Call, group_calls, reached_from_main
from lsp_server.rules.stored import Stored, find_stored
from lsp_server.rules.undefined import Undefined, find_undefined
from lsp_server.shapes import Inference

MOST_NOTES = 20
MOST_SUGGESTIONS = 100
"""How many findings of a rule may search for the name that was meant, and among how many names."""


@dataclass(frozen=True, eq=False)
class Context:
    """The model under check, and the views of it that several rules share."""

    model: Model
    inference: Inference
    settings: Settings

    @property
    def targets_onnxruntime(self) -> bool:
        return self.settings.target == "onnxruntime"

    def nodes_of(self, *op_types: str) -> list[Node]:
        """The nodes of these operators, of ONNX or of onnxruntime."""
        calls = (call for call in self.calls if call.signature and call.node.op_type in op_types)
        return [node for call in calls for node in call.nodes]

    @lazy
    def calls(self) -> list[Call]:
        return group_calls(self.model)

    @lazy
    def called(self) -> frozenset[int]:
        """`MAIN`, and the indices of the functions that can run."""
        return frozenset(reached_from_main(self.calls))

    @lazy
    def stored(self) -> list[Stored]:
        return find_stored(self.model, self.calls)

    @lazy
    def undefined(self) -> list[Undefined]:
        return find_undefined(self.model)


class Offence(NamedTuple):
    """What a check yields. The runner adds the rule's name and, unless one is given, its severity."""

    message: str
    site: Site
    subject: str | None = None
    notes: tuple[Note, ...] = ()
    severity: Severity | None = None
    spoils: Sequence[Node] = ()
    """Nodes that this fault makes meaningless. What later families find in them would be its echo."""


Check = Callable[[Context], Iterable[Offence]]


@dataclass(frozen=True)
class Rule:
    page: RulePage
    check: Check | None = None
    """None for a rule that only scans, or that the reader, the parser or the shape engine reports itself."""
    scan: Check | None = None
    """A check that streams the weights, and so runs after the first diagnostics are out."""


def same_in(others: Sequence[Node]) -> tuple[Note, ...]:
    """Notes for further nodes that share one fault."""
    return tuple(Note(node.site, f"The same goes for {node.label}") for node in others[:MOST_NOTES])


def and_others(nodes: Sequence[Node]) -> str:
    """Such as "Gelu 'act' and 11 more nodes"."""
    return nodes[0].label + (f" and {plural(len(nodes) - 1, 'more node')}" if len(nodes) > 1 else "")
