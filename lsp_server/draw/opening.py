"""Decides which groups are open, so that a view is worth reading and always quick to lay out."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from lsp_server.base.work import checkpoint
from lsp_server.draw.contents import contents_of
from lsp_server.draw.flow import Unit
from lsp_server.draw.groups import NEARLY_ALL, Group, GroupKind, Item, units_of
from lsp_server.draw.options import DrawOptions
from lsp_server.draw.tree import Tree

MOST_BOXES = 300
_FEW_BOXES = 30
# In points, for a panel of about 650 by 570 pixels. Those of cards and frames are estimates.
_SCREEN_HEIGHT = 720
_CARD_HEIGHT = 52
_ROW_HEIGHT = 13
_FRAME_HEIGHT = 30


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
        # "layers.*" means each layer, and not their stack as well.
        if group.kind != GroupKind.STACK
    ]


def _opening_view(tree: Tree) -> list[Group]:
    """Opens the largest modules that their cards cannot describe, while the picture fits a screen."""
    if tree.is_small:
        return [group for group in tree.groups.values() if group.kind != GroupKind.BUNDLE]
    total = sum(map(_node_cards, tree.top))
    opened: list[Group] = []
    visible, refused = list(tree.top), set[Group]()
    while closed := [item for item in visible if _may_open(item) and item not in refused]:
        group = max(closed, key=_node_cards)
        assert isinstance(group, Group)
        after = [child for item in visible for child in (group.children if item is group else [item])]
        is_all = len(group.units) > NEARLY_ALL * total and len(after) <= 2 * _FEW_BOXES
        has_parts = sum(isinstance(child, Group) for child in group.children) > 1
        is_wanted = has_parts and len(after) <= _FEW_BOXES and not contents_of(group).is_complete
        if is_all or (is_wanted and _height(after) + _FRAME_HEIGHT * (len(opened) + 1) <= _SCREEN_HEIGHT):
            opened.append(group)
            visible = after
        else:
            refused.add(group)
    return opened


def _may_open(item: Item) -> bool:
    return isinstance(item, Group) and item.kind == GroupKind.MODULE and not item.repetition


def _height(boxes: list[Item]) -> int:
    """That of the longest way through the boxes."""
    bottom_of: dict[Unit, int] = {}
    for box in boxes:
        checkpoint()
        units = units_of(box)
        top = max((bottom_of.get(link.source, 0) for unit in units for link in unit.incoming), default=0)
        rows = len(contents_of(box).lines) + 1 if isinstance(box, Group) else len(box.weights) or not box.node
        bottom_of.update(dict.fromkeys(units, top + _CARD_HEIGHT + _ROW_HEIGHT * rows))
    return max(bottom_of.values(), default=0)


def _node_cards(item: Item) -> int:
    if isinstance(item, Group):
        return 0 if item.kind == GroupKind.BUNDLE else len(item.units)
    return item.node is not None


def _growth(groups: list[Group]) -> int:
    return sum(len(group.children) - 1 for group in groups)
