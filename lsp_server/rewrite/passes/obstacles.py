"""What stops a pass that works on a whole model at once."""

from lsp_server.base.wording import quote
from lsp_server.model.index import Model
from lsp_server.rewrite.drafting.draft import FIRST_OPSET, OPSET_TOO_OLD
from lsp_server.rewrite.editor.unused import undefined_names


def obstacle_in(model: Model) -> str | None:
    """Why no change could be trusted."""
    if 0 < model.opsets.get("", 0) < FIRST_OPSET:
        return OPSET_TOO_OLD
    if model.proto.training_info:
        return "its training graphs may change or read any tensor"
    if undefined := undefined_names(model, model.nodes()):
        return f"nothing defines {quote(min(undefined))}"
    for graph in model.graphs.values():
        if graph.redefined:
            return f"{quote(graph.redefined[0].name)} is defined twice"
        if len(graph.sorted_nodes) < len(graph.nodes):
            return "its nodes form a cycle"
    # Only a name with a backslash can stand for one that is not UTF-8.
    for use in (use for value in model.values() if "\\" in value.name for use in value.uses):
        if not isinstance(use.node.proto.input[use.slot], str):
            return f"the name {quote(use.node.input_names[use.slot])} is not UTF-8"
    return None
