"""What a closed box says that it is made of."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from lsp_server.base.work import checkpoint
from lsp_server.draw import families
from lsp_server.draw.flow import Unit
from lsp_server.draw.groups import (
    NEARLY_ALL,
    Contents,
    Group,
    GroupKind,
    Item,
    Line,
    parameters_of,
    times,
    units_in,
)
from lsp_server.draw.meaning.parts import Step

_MOST_LINES = 7
_MOST_NAMED = 3
_MOST_UNITS_IN_ORDER = 600
_LAST_NUMBER = re.compile(r"([._ ]\d+| \(\d+\))$")


def contents_of(group: Group) -> Contents:
    group.contents = group.contents or _contents(group)
    return group.contents


def _contents(group: Group) -> Contents:
    """Its steps in order if they are few, else its main parts, else a count of its main steps."""
    if group.kind == GroupKind.BUNDLE:
        return Contents([], True)
    if group.block:
        return Contents([Line(group.block.step.detail)] if group.block.step.detail else [], True)
    if group.repetition:
        aside = "" if group.kind == GroupKind.STACK else group.repetition.title
        return contents_of(group.repetition.first)._replace(aside=aside)
    if group.kind == GroupKind.SECTION and not any(isinstance(child, Group) for child in group.children):
        return Contents([Line(_in_brief(group))], False)
    parts = list(_parts_of(group))
    working = [part for part in parts if _steps_of(group, part)] if len(parts) <= _MOST_LINES else []
    if len(working) == 1 and isinstance(stack := working[0], Group) and stack.repetition:
        return contents_of(stack)._replace(aside=stack.repetition.title)
    if len(group.units) <= _MOST_UNITS_IN_ORDER:
        runs = [(step, len(list(run))) for step, run in groupby(group.steps)]
        if len(runs) <= _MOST_LINES:
            lines = [Line(times(count, step.title), step.detail) for step, count in runs]
            return Contents(lines or [Line(_in_brief(group))], True)
    if any(isinstance(part, Group) and not part.block for part in parts):
        return Contents(_part_lines(group, parts), False)
    counts = _main_steps(group.steps, _MOST_LINES)
    return Contents([Line(times(count, title)) for title, count in counts.items()], False)


def _parts_of(group: Group) -> Iterator[Item]:
    """Its children. A module that is nearly all of it gives its own, and a section is no part at all."""
    for child in group.children:
        if isinstance(child, Unit) or child.repetition or child.block:
            yield child
        elif child.kind == GroupKind.SECTION or len(child.units) > NEARLY_ALL * len(group.units):
            yield from _parts_of(child)
        else:
            yield child


def _steps_of(group: Group, part: Item) -> list[Step]:
    return part.steps if isinstance(part, Group) else group.parts.steps_of([part])


def _part_lines(group: Group, parts: list[Item]) -> list[Line]:
    """The parts with the most nodes and weights, in their order. Those with like names share a line."""
    alike: dict[str, list[Item]] = {}
    for part in parts:
        checkpoint()
        if stem := _stem(group, part):
            alike.setdefault(stem, []).append(part)

    def share(stem: str) -> float:
        units = units_in(alike[stem])
        return len(units) / len(group.units) + parameters_of(units) / (group.parameter_count or 1)

    chosen = sorted(alike, key=share, reverse=True)[:_MOST_LINES] if len(alike) > _MOST_LINES else alike
    lines = [_part_line(stem, members) for stem, members in alike.items() if stem in chosen]
    return lines + [Line("", f"and {len(alike) - len(lines):,} more")] * (len(alike) > len(lines))


def _stem(group: Group, part: Item) -> str:
    """Empty for what is not worth a line."""
    if isinstance(part, Unit):
        return next((step.title for step in _steps_of(group, part) if part.weights), "")
    if part.block:
        return part.title if part.parameter_count else ""
    return (
        part.repetition.noun
        if part.kind == GroupKind.STACK and part.repetition
        else _LAST_NUMBER.sub("", part.title)
    )


def _part_line(stem: str, members: list[Item]) -> Line:
    stacks = [each.repetition for each in members if isinstance(each, Group) and each.kind == GroupKind.STACK]
    count = len(members) + sum(stack.layer_count - 1 for stack in stacks if stack)
    first = stacks[0].first if stacks and stacks[0] else members[0]
    if isinstance(first, Unit):
        return Line(times(count, stem))
    words = first.block.step.detail if first.block else _in_brief(first)
    return Line(times(count, stem) if count > 1 else first.title, words)


def _in_brief(group: Group) -> str:
    counts = _main_steps(
        group.steps or [Step(name, "", name) for name in group.operators.elements()], _MOST_NAMED
    )
    return ", ".join(title if count == 1 else f"{count:,} {title}" for title, count in counts.items())


def _main_steps(steps: list[Step], most: int) -> dict[str, int]:
    """How often each of the steps that say most runs, in the order in which they first do."""
    counts: Counter[str] = Counter()
    layers = {"Embedding"}
    for step, count in Counter(steps).items():
        titles = step.title.split(" + ")
        counts.update(dict.fromkeys(titles, count))
        layers.update(titles[:1] if families.is_layer(step.operator) else ())
    chosen = sorted(counts, key=lambda title: (title in layers, "Norm" in title, counts[title]), reverse=True)
    return {title: count for title, count in counts.items() if title in chosen[:most]}
