"""What the rules about calling code are made of."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from lsp_server.base import rules
from lsp_server.base.diagnostics import Related, Severity
from lsp_server.base.text import Location
from lsp_server.base.wording import followed_by
from lsp_server.callers.call_sites import CallSite
from lsp_server.callers.remedies import Remedy
from lsp_server.callers.trace import Trace


class Offence(NamedTuple):
    message: str
    location: Location
    """It may lie in an imported file. The report then goes to the call that leads there."""
    subject: str
    site: CallSite | None = None
    remedy: Remedy | None = None
    related: tuple[Related, ...] = ()
    severity: Severity | None = None
    alternatives: tuple[Remedy, ...] = ()
    """Further remedies for the user to pick from."""


def doubted(offence: Offence, doubt: str) -> Offence:
    """A warning with no safe fix, if there is a sentence that says what is assumed."""
    if not doubt:
        return offence
    remedy = offence.remedy and offence.remedy._replace(is_safe=False)
    return offence._replace(
        message=followed_by(offence.message, doubt), severity=Severity.WARNING, remedy=remedy
    )


Rule = rules.Rule[Callable[[Trace], Iterable[Offence]], None]
