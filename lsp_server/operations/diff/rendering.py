"""A comparison as plain text, as Markdown and as JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from statistics import median
from typing import NamedTuple

from lsp_server.base import markdown
from lsp_server.base.wording import listed, plural, printable, quote, round_count, shorten
from lsp_server.operations.diff.changes import SECTIONS, Change, Comparison
from lsp_server.operations.diff.values import share_text

_MOST_PER_SECTION = 40
_MOST_MARKDOWN_ROWS = 1000
_MOST_ROUNDED_WEIGHTS = 10
_SIGNS = {"added": "+", "removed": "-", "changed": "~", "unknown": "?"}


class _Section(NamedTuple):
    title: str
    tallies: list[str]
    shown: list[Change]
    left_out: int


def as_text(comparison: Comparison, most: int | None = _MOST_PER_SECTION) -> str:
    lines = [printable(f"{comparison.old.name} → {comparison.new.name}"), totals_of(comparison)]
    for title, tallies, shown, left_out in _sections(comparison, most, _MOST_ROUNDED_WEIGHTS):
        lines += ["", f"{title}: {tallies[0]}", *(f"  {tally}" for tally in tallies[1:])]
        for change in shown:
            lines.append(f"  {_line_of(change)}")
            lines += [f"      breaks {change.breaks}"] if change.breaks else []
        if left_out:
            lines.append(f"  and {left_out:,} more (--all lists them)")
    return "\n".join([*lines, "", *comparison.notes, verdict_of(comparison)])


def _line_of(change: Change) -> str:
    scope = change.scope and f" in {change.scope}"
    subject, detail = f"{printable(change.category)} {quote(change.subject)}{scope}", _brief_detail(change)
    return f"{_SIGNS[change.kind]} {subject}{detail and ': '}{detail}"


def _brief_detail(change: Change) -> str:
    """Rounding changes nearly every value, so only its size is news."""
    if not (change.precision and change.distance and change.distance.relative):
        return change.detail
    if change.distance.elements == 1:
        return change.detail
    error = f"error {share_text(change.distance.relative)}, at most {change.distance.largest:.3g}"
    return f"{change.precision}, {error}"


def as_markdown(comparison: Comparison, most: int | None = _MOST_MARKDOWN_ROWS) -> str:
    blocks = [
        f"# {markdown.escape(comparison.old.name)} → {markdown.escape(comparison.new.name)}",
        f"**{verdict_of(comparison)}**",
        totals_of(comparison),
        *(f"> {markdown.escape(note)}" for note in comparison.notes),
    ]
    for title, tallies, shown, left_out in _sections(comparison, most, _MOST_MARKDOWN_ROWS):
        table = markdown.table(("Change", "What", "Detail"), map(_cells, shown))
        blocks += [f"## {title}", *map(markdown.escape, tallies), *([table] if shown else [])]
        if left_out:
            blocks.append(f"*And {left_out:,} more. `onnx-lsp diff --all` lists them.*")
    return "\n\n".join(blocks) + "\n"


def as_json(comparison: Comparison) -> dict[str, object]:
    def change_json(change: Change) -> dict[str, object]:
        distance = change.distance and change.distance._asdict()
        own = {field.name: getattr(change, field.name) for field in fields(change) if field.name != "places"}
        return own | {"breaking": bool(change.breaks), "distance": distance}

    return {
        "old": comparison.old._asdict(),
        "new": comparison.new._asdict(),
        "breaking": bool(comparison.breaking),
        "changes": list(map(change_json, comparison.changes)),
        "notes": list(comparison.notes),
    }


def item_of(change: Change) -> str:
    """One change as a paragraph of Markdown."""
    kind, subject, detail = _cells(change)
    return f"**{'Precision' if change.precision else kind.capitalize()}** {subject}  \n{detail}".rstrip()


def _cells(change: Change) -> tuple[str, str, str]:
    scope = change.scope and f" in {markdown.escape(change.scope)}"
    subject = f"{markdown.escape(change.category)} {markdown.code(shorten(change.subject, 200))}{scope}"
    breaks = f". **Breaks {markdown.escape(change.breaks)}**" if change.breaks else ""
    return change.kind, subject, markdown.escape(_brief_detail(change)) + breaks


def _sections(comparison: Comparison, most: int | None, most_rounded: int) -> Iterator[_Section]:
    """Where some changes are left out, the gravest are kept."""
    for section in SECTIONS:
        changes = [each for each in comparison.changes if each.section == section and not each.precision]
        shown = changes if most is None or len(changes) <= most else _gravest_first(changes)[:most]
        if changes:
            yield _Section(section.capitalize(), [_tally(changes)], shown, len(changes) - len(shown))
    rounded = [change for change in comparison.changes if change.precision]
    weights = _gravest_first([change for change in rounded if change.section == "weights"])
    nodes = [change for change in rounded if change.section == "nodes"]
    if rounded:
        counts = [plural(len(each), noun) for noun, each in (("node", nodes), ("weight", weights)) if each]
        shown = weights + nodes if most is None else weights[:most_rounded]
        tallies = [", ".join(counts), *precision_tallies(comparison)]
        yield _Section("Precision", tallies, shown, max(0, len(weights) - len(shown)))


def precision_tallies(comparison: Comparison) -> Iterator[str]:
    """Such as "Weights: 36 float32 → int8", for the nodes and for the weights."""
    for section in ("nodes", "weights"):
        changes = [each for each in comparison.changes if each.section == section and each.precision]
        counts = Counter(change.precision for change in changes).most_common()
        if counts:
            text = f"{section.capitalize()}: {listed([f'{count:,} {what}' for what, count in counts], 12)}"
            errors = [each.distance.relative for each in changes if each.distance and each.distance.relative]
            middle = f". The median error is {share_text(median(errors))}" if len(errors) > 2 else ""
            yield text + middle


def _gravest_first(changes: list[Change]) -> list[Change]:
    return sorted(changes, key=_gravity, reverse=True)


def _gravity(change: Change) -> tuple[bool, bool, float]:
    relative = change.distance.relative if change.distance else None
    relative = (relative or 0) if change.precision else relative
    return bool(change.breaks), change.kind == "changed", float("inf") if relative is None else relative


def _tally(changes: list[Change]) -> str:
    def tally(kind: str, counts: Counter[str]) -> str:
        text = f"{counts.total():,} {'not compared' if kind == 'unknown' else kind}"
        if changes[0].section != "nodes" or len(changes) < 5:
            return text
        return f"{text} ({listed([f'{count:,} {printable(name)}' for name, count in counts.most_common()])})"

    by_kind = {kind: Counter(change.category for change in changes if change.kind == kind) for kind in _SIGNS}
    return ", ".join(tally(kind, counts) for kind, counts in by_kind.items() if counts)


def totals_of(comparison: Comparison) -> str:
    def both(before: str, after: str) -> str:
        return after if before == after else f"{before} → {after}"

    old, new = comparison.old, comparison.new
    parameters = both(round_count(old.parameters), round_count(new.parameters))
    return f"Nodes: {both(f'{old.nodes:,}', f'{new.nodes:,}')}. Parameters: {parameters}."


def verdict_of(comparison: Comparison) -> str:
    unknown = sum(change.kind == "unknown" for change in comparison.changes)
    rounded = sum(bool(change.precision) for change in comparison.changes)
    count, breaking = len(comparison.changes) - unknown - rounded, len(comparison.breaking)
    besides = " besides precision" if rounded else ""
    verdict = (
        f"{plural(count, 'change')}{besides}, {breaking or 'none'} breaking."
        if count
        else f"No changes{besides}."
    )
    return f"{verdict} {plural(unknown, 'weight')} could not be compared." if unknown else verdict
