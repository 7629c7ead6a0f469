"""Fixes that take out what a model does not need."""

from lsp_server.base.wording import listed, quote
from lsp_server.model.sites import Site
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.fixes.repair import Context, Repair


def remove_initializer(context: Context, site: Site) -> Repair | None:
    value = context.model.value_at(site)
    # A subgraph takes its inputs by position, so none of them can go.
    if value is None or (value.is_input and value.graph.parent) or value.name in context.pinned_names:
        return None
    title = f"Remove the unused initializer {quote(value.name)}"
    return Repair(title, context.is_connected, lambda editor: editor.remove_initializer(value))


def remove_dead_node(context: Context, site: Site) -> Repair | None:
    node = context.model.node_at(site)
    if node is None or any(value.name in context.pinned_names for value in node.outputs if value):
        return None
    title = f"Remove {node.label}" + (" and all that only it reads" if node.reads else "")
    return Repair(title, context.is_connected, lambda editor: editor.remove_node(node))


def remove_function(context: Context, site: Site) -> Repair | None:
    """It is unsafe, since the model may be a library of functions, or a call may be misspelt."""
    body = context.model.graphs[site.graph]
    title = f"Remove the unused function {quote(body.name)}"
    return Repair(title, False, lambda editor: editor.remove_function(body))


def remove_input(context: Context, site: Site) -> Repair | None:
    """It is unsafe, since every caller feeds the input now, and would fail."""
    if (value := context.model.value_at(site)) is None:
        return None
    title = f"Remove the unused input {quote(value.name)}"
    return Repair(title, False, lambda editor: editor.remove_input(value))


def unlist_initializers(context: Context, site: Site) -> Repair:
    """It is unsafe, since a caller may feed the input in order to override the stored values."""
    values = [value for value in context.model.main.inputs if value.initializer is not None]

    def record(editor: Editor) -> None:
        for value in values:
            editor.remove_input(value)

    names = listed([quote(value.name) for value in values], 3)
    return Repair(f"Drop {names} from the inputs", False, record)
