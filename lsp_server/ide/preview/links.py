"""How lists and search results name what they lead to."""

from lsp_server.base.wording import plural, printable, shorten
from lsp_server.draw import Drawer
from lsp_server.draw.cards import group_size
from lsp_server.draw.graph_names import graph_title
from lsp_server.draw.groups import Group
from lsp_server.draw.phrases import type_phrase
from lsp_server.ide.preview.records import Link, Selectable
from lsp_server.ide.preview.targets import target_of
from lsp_server.model.graph import Graph, Node, Value

_LONGEST_LABEL = 120


def link_to(drawer: Drawer, subject: Graph | Node | Value) -> Link:
    if isinstance(subject, Graph):
        label, detail = graph_title(subject), plural(len(subject.nodes), "node")
    elif isinstance(subject, Node):
        label, detail = subject.subject, subject.op_type
    else:
        label, detail = subject.name, type_phrase(drawer.inference.type_of(subject))
    return _link(label, target_of(drawer, subject), detail)


def link_to_group(graph_name: str, group: Group) -> Link:
    return _link(group.name, Selectable(graph_name, "group", group.name), group_size(group))


def _link(label: str, target: Selectable, detail: str) -> Link:
    label, detail = (printable(shorten(text, _LONGEST_LABEL)) for text in (label, detail))
    return Link(label, str(target), detail, target.kind)
