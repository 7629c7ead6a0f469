"""What the rules about models are made of."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lsp_server.base import rules
from lsp_server.base.diagnostics import Severity
from lsp_server.base.wording import plural
from lsp_server.model.graph import Node
from lsp_server.model.sites import Note, Site
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer

MOST_NOTES = 20
MOST_SUGGESTIONS = 100
"""How many findings of a rule may search for the name that was meant, and among how many names."""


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
Rule = rules.Rule[Check, Fixer]


def same_in(others: Sequence[Node]) -> tuple[Note, ...]:
    """Notes for further nodes that share one fault."""
    return tuple(Note(node.site, f"The same goes for {node.label}") for node in others[:MOST_NOTES])


def and_others(nodes: Sequence[Node]) -> str:
    """Such as "Gelu 'act' and 11 more nodes"."""
    return nodes[0].label + (f" and {plural(len(nodes) - 1, 'more node')}" if len(nodes) > 1 else "")
