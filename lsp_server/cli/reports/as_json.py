"""Diagnostics for scripts. Keys may be added here, but never renamed or removed."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.text import Location
from lsp_server.cli.arguments import shown_path
from lsp_server.cli.reports.places import place_of

if TYPE_CHECKING:
    from lsp_server.callers.coverage import ModelCall


def json_report(diagnostics: Sequence[Diagnostic], calls: "Sequence[ModelCall]") -> str:
    return json_text({"diagnostics": list(map(_entry, diagnostics)), "calls": list(map(_call, calls))})


def json_text(value: object, indent: int | None = 2) -> str:
    """JSON that is safe in a CI job's log, where "##[" starts a command. Only a string can hold that."""
    return json.dumps(value, indent=indent).replace("##", "#\\u0023")


def _entry(diagnostic: Diagnostic) -> dict[str, object]:
    return {
        **_place(diagnostic.location),
        "rule": diagnostic.rule,
        "severity": diagnostic.severity.value,
        "subject": diagnostic.subject,
        "message": diagnostic.message,
        "related": [{**_place(location), "message": message} for location, message in diagnostic.related],
    }


def _call(call: "ModelCall") -> dict[str, object]:
    return {
        **_place(call.location),
        "status": call.depth.name.lower(),
        "models": list(map(shown_path, call.models)),
        "reason": call.gap.reason if call.gap else None,
        "cure": call.gap.cure if call.gap else None,
    }


def _place(location: Location) -> dict[str, object]:
    place = place_of(location)
    cell = {"cell": place.cell} if place.cell else {}
    return {"path": place.path, **cell, "line": place.line, "column": place.column}
