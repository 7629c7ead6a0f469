"""Diagnostics as SARIF 2.1.0, in the subset that GitHub's code scanning reads."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from urllib.parse import quote

from lsp_server import __version__
from lsp_server.base.diagnostics import Diagnostic, RulePage, Severity
from lsp_server.base.filtering import fold_housekeeping
from lsp_server.base.text import Location
from lsp_server.base.wording import printable
from lsp_server.cli.reports.as_json import json_text
from lsp_server.cli.reports.places import has_file_lines, path_in_repository, place_of
from lsp_server.document.configuration import all_rule_pages

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "note", Severity.HINT: "note"}
_MOST_LINKS = 20


def sarif_report(diagnostics: Sequence[Diagnostic]) -> str:
    rules = sorted({diagnostic.rule for diagnostic in diagnostics})
    # The pages come with the rules, which are slow to import.
    pages, seen = all_rule_pages() if rules else {}, Counter[object]()
    results = []
    for diagnostic in fold_housekeeping(diagnostics):
        result = _result(diagnostic) | {"ruleIndex": rules.index(diagnostic.rule)}
        # GitHub tells alerts apart by a hash of their line, and these all stand on the first.
        if not has_file_lines(diagnostic.location):
            seen[key := (diagnostic.location.path, diagnostic.rule, diagnostic.subject)] += 1
            digest = sha256(ascii(key[1:]).encode()).hexdigest()[:16]
            result["partialFingerprints"] = {"primaryLocationLineHash": f"{digest}:{seen[key]}"}
        results.append(result)
    driver = {"name": "onnx-lsp", "semanticVersion": __version__, "rules": [_rule(pages[r]) for r in rules]}
    run = {"tool": {"driver": driver}, "columnKind": "utf16CodeUnits", "results": results}
    return json_text({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(page: RulePage) -> dict[str, object]:
    # The pages link to each other by relative paths, which lead nowhere outside the manual.
    text = _without_placeholders(re.sub(r"\[([^\]\n]+)\]\([\w./-]+\.md[#\w-]*\)", r"\1", page.text.strip()))
    summary, _, _ = text.partition("\n")
    return {
        "id": page.name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": text, "markdown": text},
        "defaultConfiguration": {"level": _LEVELS[page.severity]},
    }


def _result(diagnostic: Diagnostic) -> dict[str, object]:
    related = list(enumerate(diagnostic.related, 1))
    # A "]" before "(" would end a link, and the names in a message come from the user's files.
    lines = [_sentence(diagnostic.location, diagnostic.message).replace("](", r"\](")]
    # GitHub shows a related location only where the message links to it.
    for number, (location, message) in related[:_MOST_LINKS]:
        label = re.sub(r"[\\\[\]]", r"\\\g<0>", _sentence(location, message))
        lines.append(f"[{label}]({number})")
    return {
        "ruleId": diagnostic.rule,
        "level": _LEVELS[diagnostic.severity],
        "message": {"text": "\n".join(lines)},
        "locations": [_location(diagnostic.location)],
        "relatedLocations": [
            {"id": number, **_location(location), "message": {"text": _sentence(location, message)}}
            for number, (location, message) in related
        ],
    }


def _sentence(location: Location, message: str) -> str:
    """The message, with the place that a region cannot give."""
    place = place_of(location)
    if place.cell:
        message += f" (cell {place.cell}, line {place.line})"
    elif place.line and location.text.is_view:
        message += f" (line {place.line} of the text view)"
    return _without_placeholders(printable(message))


def _without_placeholders(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _location(location: Location) -> dict[str, object]:
    path, place = path_in_repository(location.path), place_of(location, "utf-16")
    artifact = (
        {"uri": location.path.as_uri()}
        if path.is_absolute()
        else {"uri": quote(os.fsencode(path.as_posix())), "uriBaseId": "%SRCROOT%"}
    )
    # GitHub shows no result without a line.
    region: dict[str, int | None] = {"startLine": 1}
    if has_file_lines(location):
        region = {"startLine": place.line, "startColumn": place.column}
        region |= {"endLine": place.end_line, "endColumn": place.end_column}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}
