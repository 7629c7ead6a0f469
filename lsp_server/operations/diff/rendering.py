"""A comparison as plain text, as Markdown and as JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from lsp_server.base import markdown
from lsp_server.base.wording import listed, plural, printable, quote, round_count, shorten
from lsp_server.operations.diff.changes import SECTIONS, Change, Comparison, Section

MOST_PER_SECTION = 40
_MOST_MARKDOWN_ROWS = 1000
_SIGNS = {"added": "+", "removed": "-", "changed": "~", "unknown": "?"}


def as_text(comparison: Comparison, most: int | None = MOST_PER_SECTION) -> str:
    lines = [printable(f"{comparison.old.name} → {comparison.new.name}"), _totals(comparison)]
    for section, changes, shown in _sections(comparison, most):
        lines += ["", f"{section.capitalize()}: {_tally(changes)}"]
        for change in shown:
            scope = change.scope and f" in {change.scope}"
            subject = f"{printable(change.category)} {quote(change.subject)}{scope}"
            lines.append(f"  {_SIGNS[change.kind]} {subject}{change.detail and ': '}{change.detail}")
            lines += [f"      breaks {change.breaks}"] if change.breaks else []
        if len(shown) < len(changes):
            lines.append(f"  and {len(changes) - len(shown):,} more (--all lists them)")
    return "\n".join([*lines, "", *comparison.notes, _verdict(comparison)])


def as_markdown(comparison: Comparison, most: int | None = _MOST_MARKDOWN_ROWS) -> str:
    blocks = [
        f"# {markdown.escape(comparison.old.name)} → {markdown.escape(comparison.new.name)}",
        f"**{_verdict(comparison)}**",
        _totals(comparison),
        *(f"> {markdown.escape(note)}" for note in comparison.notes),
    ]
    for section, changes, shown in _sections(comparison, most):
        table = markdown.table(("Change", "What", "Detail"), map(_cells, shown))
        blocks += [f"## {section.capitalize()}", markdown.escape(_tally(changes)), table]
        if len(shown) < len(changes):
            blocks.append(f"*And {len(changes) - len(shown):,} more. `onnx-lsp diff --all` lists them.*")
    return "\n\n".join(blocks) + "\n"


def as_json(comparison: Comparison) -> dict[str, object]:
    def change_json(change: Change) -> dict[str, object]:
        distance = change.distance and change.distance._asdict()
        return asdict(change) | {"breaking": bool(change.breaks), "distance": distance}

    return {
        "old": comparison.old._asdict(),
        "new": comparison.new._asdict(),
        "breaking": bool(comparison.breaking),
        "changes": list(map(change_json, comparison.changes)),
        "notes": list(comparison.notes),
    }


def _cells(change: Change) -> tuple[str, str, str]:
    scope = change.scope and f" in {markdown.escape(change.scope)}"
    subject = f"{markdown.escape(change.category)} {markdown.code(shorten(change.subject, 200))}{scope}"
    breaks = f". **Breaks {markdown.escape(change.breaks)}**" if change.breaks else ""
    return change.kind, subject, markdown.escape(change.detail) + breaks


def _sections(
    comparison: Comparison, most: int | None
) -> Iterator[tuple[Section, list[Change], list[Change]]]:
    """Each section with its changes and those to show. Where some are left out, the gravest are kept."""
    for section in SECTIONS:
        changes = [change for change in comparison.changes if change.section == section]
        if most is not None and len(changes) > most:
            yield section, changes, sorted(changes, key=_gravity, reverse=True)[:most]
        elif changes:
            yield section, changes, changes


def _gravity(change: Change) -> tuple[bool, bool, float]:
    relative = change.distance.relative if change.distance else None
    return bool(change.breaks), change.kind == "changed", float("inf") if relative is None else relative


def _tally(changes: list[Change]) -> str:
    def tally(kind: str, counts: Counter[str]) -> str:
        text = f"{counts.total():,} {'not compared' if kind == 'unknown' else kind}"
        if changes[0].section != "nodes" or len(changes) < 5:
            return text
        return f"{text} ({listed([f'{count:,} {printable(name)}' for name, count in counts.most_common()])})"

    by_kind = {kind: Counter(change.category for change in changes if change.kind == kind) for kind in _SIGNS}
    return ", ".join(tally(kind, counts) for kind, counts in by_kind.items() if counts)


def _totals(comparison: Comparison) -> str:
    def both(before: str, after: str) -> str:
        return after if before == after else f"{before} → {after}"

    old, new = comparison.old, comparison.new
    parameters = both(round_count(old.parameters), round_count(new.parameters))
    return f"Nodes: {both(f'{old.nodes:,}', f'{new.nodes:,}')}. Parameters: {parameters}."


def _verdict(comparison: Comparison) -> str:
    unknown = sum(change.kind == "unknown" for change in comparison.changes)
    count, breaking = len(comparison.changes) - unknown, len(comparison.breaking)
    verdict = f"{plural(count, 'change')}, {breaking or 'none'} breaking." if count else "No changes."
    return f"{verdict} {plural(unknown, 'weight')} could not be compared." if unknown else verdict
