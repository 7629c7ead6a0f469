"""Finds nodes, operators, tensors, modules, blocks and graphs by name."""

import heapq
from collections.abc import Iterator

from lsp_server.base.work import checkpoint
from lsp_server.draw import Drawer, DrawOptions
from lsp_server.draw.groups import Group, GroupKind
from lsp_server.ide.preview.links import link_to, link_to_group
from lsp_server.ide.preview.navigation import unfocused
from lsp_server.ide.preview.records import Hits
from lsp_server.model.graph import Graph, Node, Value

_MOST_HITS = 100

_Findable = Group | Graph | Node | Value


def search(drawer: Drawer, options: DrawOptions, query: str) -> Hits:
    """Every word must occur. Whole names come first, then whole operators, then names that start so."""
    phrase, words = query.strip().casefold(), query.casefold().split()
    found: list[tuple[int, int, _Findable]] = []
    for subject, name, operator in _everything(drawer, options) if words else ():
        checkpoint()
        text = f"{name} {operator}".casefold()
        if all(word in text for word in words):
            found.append((_remoteness(phrase, name.casefold(), operator.casefold()), len(found), subject))
    links = [
        link_to_group(options.graph, subject) if isinstance(subject, Group) else link_to(drawer, subject)
        for _, _, subject in heapq.nsmallest(_MOST_HITS, found)
    ]
    return Hits(links, len(found))


def _everything(drawer: Drawer, options: DrawOptions) -> Iterator[tuple[_Findable, str, str]]:
    for group in drawer.structure(unfocused(options)).tree.groups.values():
        if group.kind not in (GroupKind.SECTION, GroupKind.BUNDLE):
            yield group, group.name, "" if group.kind == GroupKind.MODULE else group.title
    for node in drawer.model.nodes():
        yield node, node.name, node.op_type
    for value in drawer.model.values():
        yield value, value.name, ""
    for graph, name in drawer.graph_names.items():
        yield graph, name, ""


def _remoteness(phrase: str, name: str, operator: str) -> int:
    last = name.rpartition("/")[2]
    return [name == phrase, phrase in (operator, last), last.startswith(phrase), True].index(True)
