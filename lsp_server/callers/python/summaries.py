"""Sums a module up by which of its names use which others."""

from tree_sitter import Node

from lsp_server.base.text import Text
from lsp_server.callers.python.imports import LOADS, Summary, loads_models
from lsp_server.callers.python.parsing.outlines import Outline, outline_at
from lsp_server.callers.python.parsing.tree import Place, Source, parse_imported, parts


def summary_of(text: Text, imported: set[str]) -> Summary:
    source = parse_imported(text)
    outlines = [(node, outline_at(Place(source, node))) for node in parts(source.root)]
    owns = [_names_bound(source, node, outline) for node, outline in outlines]
    variables = imported.union(*owns)
    summary = []
    for (node, outline), own in zip(outlines, owns, strict=True):
        used = (outline.words - outline.hints) & variables
        if loads_models(source[node]):
            used |= {LOADS}
        elif node.type.startswith("import"):
            continue
        # `registry["a"] = ...` and `global x` change what a variable of the module leads to.
        summary.append((own | (outline.assigned | outline.filled) & variables, used))
    return tuple(summary)


def _names_bound(source: Source, statement: Node, outline: Outline) -> frozenset[str]:
    definition = statement.child_by_field_name("definition") or statement
    if statement.type.startswith("import"):
        return outline.words if loads_models(source[statement]) else frozenset()
    name = definition.child_by_field_name("name")
    return frozenset({source[name]}) if name else outline.bound | outline.defined
