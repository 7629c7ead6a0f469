"""Decides which groups are open, so that a view is worth reading and always quick to lay out."""

from collections import defaultdict
from fnmatch import fnmatchcase
from typing import NamedTuple

from lsp_server.draw.groups import Group, GroupKind, Item, Tree
from lsp_server.draw.options import DrawOptions

MOST_BOXES = 300
DRAWN_WHOLE = 100
"""A graph with no more nodes than this starts with everything open."""
_ENOUGH_BOXES = 50
_ROOMY_BOXES = 100
_COMFORTABLE_BOXES = 150
_TOLERABLE_BOXES = 200
_LARGE_SHARE = 0.1


class Opening(NamedTuple):
    groups: set[Group]
    crowded_out: int
    """How many of the groups that were asked for stay closed for want of room."""


def open_groups(tree: Tree, options: DrawOptions) -> Opening:
    """What the user opened last comes first, then what they opened before, then the opening view."""
    closed = {group for pattern in options.close for group in groups_matching(tree, pattern)}
    asked = [group for pattern in reversed(options.open) for group in groups_matching(tree, pattern)]
    opened: set[Group] = set()
    boxes, crowded_out = len(tree.top), 0
    for index, group in enumerate([*asked, *_opening_view(tree)]):
        needed = [outer for outer in (*tree.ancestors(group), group) if outer not in opened]
        if not closed.isdisjoint(needed):
            continue
        # The latest request is always met. No group has many children, so that too stays bounded.
        if boxes + _growth(needed) <= MOST_BOXES or index == 0:
            opened.update(needed)
            boxes += _growth(needed)
        elif index < len(asked):
            crowded_out += 1
    return Opening(opened, crowded_out)


def groups_matching(tree: Tree, pattern: str) -> list[Group]:
    if group := tree.groups.get(pattern) or tree.groups.get(pattern.strip("/")):
        return [group]
    # Brackets are common in names, so only * and ? are wildcards.
    wildcard = pattern.strip("/").replace("[", "[[]")
    depth = wildcard.count("/")
    return [
        group
        for name, group in tree.groups.items()
        if fnmatchcase(name, wildcard) and (name.count("/") == depth or wildcard.rpartition("/")[2] == "*")
    ]


def _opening_view(tree: Tree) -> list[Group]:
    """Opens the largest modules first, and repeated layers all together or not at all."""
    modules = [group for group in tree.groups.values() if group.kind != GroupKind.BUNDLE]
    whole = len(tree.top) + _growth(modules)
    if whole <= _COMFORTABLE_BOXES and sum(map(_node_cards, tree.top)) <= DRAWN_WHOLE:
        return modules
    opened: list[Group] = []
    visible = list(tree.top)
    while alike := _next_to_open(visible):
        opened += alike
        visible = [child for item in visible for child in (item.children if item in alike else [item])]
    return opened


def _next_to_open(visible: list[Item]) -> list[Group]:
    by_pattern: defaultdict[str, list[Group]] = defaultdict(list)
    for item in visible:
        if isinstance(item, Group) and item.kind != GroupKind.BUNDLE:
            by_pattern[item.pattern].append(item)
    largest_first = sorted(by_pattern.values(), key=lambda alike: -sum(map(_node_cards, alike)) / len(alike))
    if len(visible) < _ENOUGH_BOXES:
        tries = [
            (alike, most)
            for most in (_ROOMY_BOXES, _COMFORTABLE_BOXES, _TOLERABLE_BOXES)
            for alike in largest_first
        ]
    else:
        # Loose nodes alone may fill the view, while a few boxes still hide most of the model.
        large = _LARGE_SHARE * sum(map(_node_cards, visible))
        tries = [(alike, _ROOMY_BOXES) for alike in largest_first if _node_cards(alike[0]) > large]
    return next((alike for alike, most in tries if len(visible) + _growth(alike) <= most), [])


def _node_cards(item: Item) -> int:
    if isinstance(item, Group):
        return 0 if item.kind == GroupKind.BUNDLE else len(item.units)
    return item.node is not None


def _growth(groups: list[Group]) -> int:
    return sum(len(group.children) - 1 for group in groups)
