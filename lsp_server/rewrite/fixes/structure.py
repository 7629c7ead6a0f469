"""Fixes to the order of nodes, and to what a graph returns."""

from onnx import helper

from lsp_server.base.wording import quote
from lsp_server.model.sites import Site
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.fixes.repair import Context, Repair


def sort_nodes(context: Context, site: Site) -> Repair:
    # With a name that is defined twice, the order is the only sign of which definition a reader means.
    is_unambiguous = not any(graph.redefined for graph in context.model.graphs.values())
    return Repair("Sort the nodes", is_unambiguous, Editor.sort, "sort")


def return_a_copy(context: Context, site: Site) -> Repair | None:
    graph, value = context.model.graphs[site.graph], context.model.value_at(site)
    if value is None or "" not in graph.opsets:
        return None

    def record(editor: Editor) -> None:
        name = editor.fresh_name(value.name)
        editor.add_nodes(graph, [helper.make_node("Identity", [value.name], [name])])
        editor.set_returned(site, name)
        editor.set_opset("", graph.opsets[""], graph)

    return Repair(f"Return {quote(value.name)} through an Identity node", True, record)
