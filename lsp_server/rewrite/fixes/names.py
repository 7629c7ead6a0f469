"""Fixes that make names unique."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby

from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Use, Value
from lsp_server.model.sites import Site
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.fixes.repair import Context, Repair


def number_nodes(context: Context, site: Site) -> Repair | None:
    if (culprit := context.model.node_at(site)) is None:
        return None

    def record(editor: Editor) -> None:
        for node in context.nodes_by_name[culprit.graph, culprit.name][1:]:
            editor.rename_node(node, editor.fresh_node_name(node.name))

    return Repair(f"Give each node named {quote(culprit.name)} a name of its own", True, record)


def rename_inner_tensor(context: Context, site: Site) -> Repair | None:
    if (value := context.model.value_at(site)) is None or value.graph.parent is None:
        return None
    title = f"Rename the inner {quote(value.name)}"
    return Repair(title, True, lambda editor: editor.rename_tensor(value, editor.fresh_name(value.name)))


def separate_definitions(context: Context, site: Site) -> Repair | None:
    """It is unsafe, since it guesses which definition each reader means."""
    if (again := context.model.value_at(site)) is None:
        return None
    definitions = context.definitions[again.graph, again.name]
    if definitions[-1].producer and not definitions[0].producer and definitions[0].returns:
        return None

    def record(editor: Editor) -> None:
        _drop_repeated_declarations(editor, [value for value in definitions if not value.producer])
        _rename_computed(editor, definitions)

    return Repair(f"Keep the definitions of {quote(again.name)} apart", False, record, definitions[0])


def _drop_repeated_declarations(editor: Editor, declared: list[Value]) -> None:
    """Of several initializers, onnxruntime uses the last."""
    for value in [value for value in declared if value.initializer is not None][:-1]:
        editor.remove_initializer(value, keep_input=True)
    for value in [value for value in declared if value.is_input][1:]:
        editor.remove_input(value)


def _rename_computed(editor: Editor, definitions: list[Value]) -> None:
    first = definitions[0]
    computed = [value for value in definitions if value.producer]
    if not computed:
        return
    # An output is the last result. Otherwise the first definition keeps the name, as an input must.
    keeper = computed[-1] if first.returns else first
    names = {value: first.name if value is keeper else editor.fresh_name(first.name) for value in computed}
    for value in computed:
        if value is not keeper:
            editor.set_output(value, names[value])
    for use, meant in _meanings(first, computed):
        if meant is not keeper and meant in names:
            editor.set_input(use.node, use.slot, names[meant])


def _meanings(first: Value, computed: list[Value]) -> Iterator[tuple[Use, Value]]:
    """A reader means the last definition before it. One such as `Add (h, h)` may join several unread ones."""
    places, read = [value.site.index for value in computed], 0
    for node, grouped in groupby(first.uses, key=lambda use: use.node):
        checkpoint()
        uses, earlier = list(grouped), bisect_left(places, _ancestor_in(first.graph, node).index)
        if earlier - read == len(uses):
            yield from zip(uses, computed[read:earlier], strict=True)
        else:
            yield from ((use, computed[earlier - 1] if earlier else first) for use in uses)
        read = earlier


def _ancestor_in(graph: Graph, node: Node) -> Node:
    while node.graph is not graph and node.graph.owner is not None:
        node = node.graph.owner
    return node
