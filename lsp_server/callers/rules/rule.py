"""What the rules about calling code are made of."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from lsp_server.base import rules
from lsp_server.base.diagnostics import Fix, Related, Severity
from lsp_server.base.text import Location

if TYPE_CHECKING:
    from lsp_server.callers.python.events import Event, Trace


class Offence(NamedTuple):
    message: str
    location: Location
    """It may lie in an imported file. The report then goes to the call that leads there."""
    subject: str
    event: Event | None = None
    fixes: tuple[Fix | None, ...] = ()
    related: tuple[Related, ...] = ()
    severity: Severity | None = None


Rule = rules.Rule[Callable[["Trace"], Iterable[Offence]], None]
