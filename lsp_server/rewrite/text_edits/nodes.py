"""Edits the nodes in the text of one graph."""

from collections.abc import Callable, Hashable
from itertools import islice

from lsp_server import syntax
from lsp_server.base.diagnostics import TextEdit, apply_edits
from lsp_server.base.text import Span
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node
from lsp_server.model.sites import Part, Site
from lsp_server.rewrite.text_edits.draft import Draft
from lsp_server.rewrite.text_edits.pairing import pair, unmoved
from lsp_server.syntax.lexer import lexemes

EditGraph = Callable[[Draft, Graph, Graph], None]


class BodyEdit:
    def __init__(self, draft: Draft, source_map: syntax.SourceMap, edit_subgraph: EditGraph) -> None:
        self._draft = draft
        self._source_map = source_map
        self._edit_subgraph = edit_subgraph

    def edit(self, old: Graph, new: Graph) -> None:
        partners = pair(
            old.nodes,
            new.nodes,
            lambda node: (_form(node), node.input_names, tuple(node.proto.output)),
            lambda node: (_form(node), tuple(node.proto.output)),
            lambda node: (_form(node), node.input_names),
            _form,
        )
        staying, paired = unmoved(partners), set(partners.values())
        for node in old.nodes:
            if node.index not in paired:
                self._draft.erase(self._source_map.extent_of(node.site))
        body = self._source_map.brackets_of(old.path, Part.NODE)
        assert body is not None
        indent = self._indent(old, body)
        waiting: list[str] = []
        for node in new.nodes:
            checkpoint()
            if node.index not in partners:
                waiting.append(syntax.print_node(node.proto, indent).replace("\n", self._draft.text.newline))
            elif node.index not in staying:
                waiting.append(self._take_out(old.nodes[partners[node.index]], node))
            else:
                source = old.nodes[partners[node.index]]
                if waiting:
                    self._put_before(self._with_comments(source).start, waiting, indent)
                    waiting = []
                self._edit_node(self._draft, source, node)
        self._put_before(body.end - 1, waiting, indent)

    def _edit_node(self, draft: Draft, old: Node, new: Node) -> None:
        """The two have one form, so they can differ only in names and in their subgraphs."""
        for part, before, after in (
            (Part.NODE_OUTPUT, old.proto.output, new.proto.output),
            (Part.NODE_INPUT, old.proto.input, new.proto.input),
        ):
            for slot, name in enumerate(after):
                if name != before[slot]:
                    span = self._source_map.span_of(Site(old.graph.path, part, old.index, slot))
                    draft.replace(span, syntax.print_name(name, True))
        if new.name != old.name:
            _, label = islice(lexemes(draft.text.content, self._source_map.extent_of(old.site)), 2)
            draft.replace(label.span, syntax.print_name(new.name, True))
        for before_graph, after_graph in zip(old.subgraphs, new.subgraphs, strict=True):
            self._edit_subgraph(draft, before_graph, after_graph)

    def _take_out(self, old: Node, new: Node) -> str:
        """The text of a node that moves, with its comments."""
        block, inner = self._with_comments(old), Draft(self._draft.text)
        self._draft.cut(block)
        self._edit_node(inner, old, new)
        edits = [
            TextEdit(Span(s.start - block.start, s.end - block.start), text) for s, text in inner.edits()
        ]
        return apply_edits(self._draft.text[block], tuple(edits))

    def _with_comments(self, node: Node) -> Span:
        """A node, with the comment after it and the lines of comments just above it."""
        draft, (start, end) = self._draft, self._source_map.extent_of(node.site)
        line = 0 if draft.line_start(start) is None else draft.text.line_of(start)
        while line > 0 and draft.text[above := draft.text.line_span(line - 1)].lstrip().startswith("#"):
            start, line = above.end - len(draft.text[above].lstrip()), line - 1
        return Span(start, draft.line_end(end) or end)

    def _put_before(self, offset: int, nodes: list[str], indent: str) -> None:
        draft = self._draft
        if nodes and (start := draft.line_start(offset)) is not None:
            draft.insert(start, "".join(indent + node + draft.text.newline for node in nodes))
        elif nodes:
            lead = "" if draft.text.content[offset - 1].isspace() else " "
            pieces = (node + (draft.text.newline + indent if "#" in node else " ") for node in nodes)
            draft.insert(offset, lead + "".join(pieces))

    def _indent(self, graph: Graph, body: Span) -> str:
        first = self._source_map.extent_of(graph.nodes[0].site).start if graph.nodes else None
        if first is not None and self._draft.line_start(first) is not None:
            return self._draft.indent_at(first)
        return self._draft.indent_at(body.start) + "  "


def _form(node: Node) -> Hashable:
    """All of a node but its names and the content of its subgraphs."""
    attributes = tuple(
        (attribute.name, len(attribute.graphs))
        if attribute.HasField("g") or attribute.graphs
        else attribute.SerializeToString()
        for attribute in node.proto.attribute
    )
    given = tuple(map(bool, node.input_names)), tuple(map(bool, node.outputs))
    return node.function_key, bool(node.name), given, attributes
