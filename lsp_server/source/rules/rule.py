"""What a rule about Python code is.

A rule is one module, named for the offence, that defines `RULE`. The module's docstring is the rule's page
in the manual, and its example runs as a test.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from lsp_server.base.diagnostics import Fix, Related, RulePage, Severity
from lsp_server.base.text import Location

if TYPE_CHECKING:
    from lsp_server.source.events import Event, Trace


class Offence(NamedTuple):
    message: str
    location: Location
    """It may lie in an imported file. The report then goes to the call that leads there."""
    subject: str
    event: Event | None = None
    fixes: tuple[Fix | None, ...] = ()
    related: tuple[Related, ...] = ()
    severity: Severity | None = None


class Rule(NamedTuple):
    page: RulePage
    check: Callable[[Trace], Iterable[Offence]]
