"""Turns a view into a pydot graph.

Names such as `input:0` or `node` would change the meaning of DOT, so every id is made up, and text from the
model appears only inside escaped labels.
"""

import textwrap
from collections import Counter

import pydot

from lsp_server.base.wording import shorten, shorten_apart
from lsp_server.base.work import checkpoint
from lsp_server.draw import markup
from lsp_server.draw.cards import Card, CardRow, CardWriter, group_size
from lsp_server.draw.groups import Group, Item
from lsp_server.draw.measures import Measure
from lsp_server.draw.palette import PALETTES
from lsp_server.draw.view import Edge

# Every system has Arial or a font with its widths, and Graphviz knows them without the font.
_FONT = "Arial"
_TITLE_SIZE = 11
_ROW_SIZE = 10
_HEADER_HEIGHT = 22
_HEADER_DESCENT = 4
_ROW_HEIGHT = 13
_BODY_PADDING = 3
_SIDE_PADDING = 8
_LONGEST_TITLE = 40
_LONGEST_LABEL = 36
_LONGEST_TEXT = 56
_LONGEST_NOTE_LINE = 90
# Graphviz keeps heavy edges straight.
_CHAIN_WEIGHT = 12


class DotWriter:
    """`ids` gives the id that each box, open group and edge has, in DOT and in the SVG made from it."""

    def __init__(self, cards: CardWriter) -> None:
        self.ids: dict[Item | Edge, str] = {}
        self.written: dict[Item, Card] = {}
        self._cards = cards
        self._view = cards.view
        shown = [
            *self._view.opened,
            *(box for box in self._view.boxes if isinstance(box, Group) or not box.node),
        ]
        self._titles = shorten_apart(
            (item.title if isinstance(item, Group) else item.name for item in shown), _LONGEST_TITLE
        )
        self._palette = PALETTES[cards.options.theme]
        self._fills = cards.measure.fills(self._palette) if cards.measure else ()

    def write(self) -> pydot.Dot:
        palette = self._palette
        dot = pydot.Dot("model", graph_type="digraph")
        dot.set_graph_defaults(
            rankdir="TB" if self._cards.options.direction == "down" else "LR",
            bgcolor=palette.background,
            fontname=_FONT,
            nodesep=0.22,
            ranksep=0.26,
            pad=0.2,
            # Ranking the whole graph at once avoids the failures that nested clusters otherwise cause.
            newrank=True,
            nslimit=8,
            tooltip=" ",
        )
        dot.set_node_defaults(
            shape="box",
            style="rounded,filled",
            gradientangle=270,
            fontname=_FONT,
            margin=0,
            width=0,
            height=0,
        )
        dot.set_edge_defaults(
            color=palette.edge,
            penwidth=palette.line_width,
            arrowsize=0.55,
            fontname=_FONT,
            fontsize=_ROW_SIZE,
        )
        if self._cards.measure:
            dot.set_graph_defaults(label=self._legend(self._cards.measure), labelloc="t", labeljust="l")
        self._add_items(dot, self._view.top, 0)
        leaving = Counter(edge.source for edge in self._view.edges)
        entering = Counter(edge.target for edge in self._view.edges)
        for edge in self._view.edges:
            drawn = self._edge(edge, is_in_chain=leaving[edge.source] == entering[edge.target] == 1)
            if self._cards.measure and self._cards.measure.is_gone(edge):
                drawn.set("style", "dotted")
                drawn.set("color", palette.error)
            dot.add_edge(drawn)
        return dot

    def _legend(self, measure: Measure) -> str:
        palette = self._palette
        cells = [_cell(f"{measure.title}  ", _TITLE_SIZE, palette.text, 'align="left"', is_bold=True)]
        for label, fill in zip(measure.labels, self._fills, strict=True):
            cells.append(_cell(label, _ROW_SIZE, palette.text, f'bgcolor="{fill}"'))
        placing = f'align="left" colspan="{len(cells)}"'
        lines = (line for note in measure.notes for line in textwrap.wrap(note, _LONGEST_NOTE_LINE))
        rows = ["".join(cells), *(_cell(line, _ROW_SIZE, palette.muted, placing) for line in lines)]
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f'<<table border="0" cellspacing="1" cellpadding="2">{body}</table>>'

    def _identify(self, part: Item | Edge, prefix: str) -> str:
        return self.ids.setdefault(part, f"{prefix}{len(self.ids)}")

    def _add_items(self, parent: pydot.Graph, items: list[Item], depth: int) -> None:
        is_beside_frames = depth > 0 and any(item in self._view.opened for item in items)
        for item in items:
            checkpoint()
            if isinstance(item, Group) and item in self._view.opened:
                cluster = self._cluster(item, depth)
                self._add_items(cluster, item.children, depth + 1)
                parent.add_subgraph(cluster)
            else:
                card = self.written[item] = self._cards.card(item)
                node = self._node(self._identify(item, "box"), card)
                (_sheath(parent, self.ids[item]) if is_beside_frames else parent).add_node(node)

    def _cluster(self, group: Group, depth: int) -> pydot.Subgraph:
        palette, name = self._palette, self._identify(group, "frame")
        title = self._titles[group.title]
        return pydot.Subgraph(
            f"cluster_{name}",
            id=name,
            label=f"<{markup.span(title, 10, palette.muted, is_bold=True)}>",
            tooltip=markup.tooltip(f"{group.name}\n{group_size(group)}"),
            labeljust="l",
            style="rounded,filled",
            color=palette.frame,
            fillcolor=palette.frame_fills[depth % 2],
            margin=9,
        )

    def _node(self, name: str, card: Card) -> pydot.Node:
        palette = self._palette
        fill = palette.header.of(card.tint) if card.step is None else self._fills[card.step]
        is_plain = card.step is None
        rows = [self._header(card), _spacer(_HEADER_DESCENT + (_BODY_PADDING if card.rows else 0))]
        if card.rows:
            rows += [*(self._row(row, is_plain) for row in card.rows), _spacer(_BODY_PADDING)]
            # A table's cell cannot follow the card's rounded corners. A fill of two colours can.
            height = _HEADER_HEIGHT + 2 * _BODY_PADDING + _ROW_HEIGHT * len(card.rows)
            fill += "" if card.is_tensor or not is_plain else f";{_HEADER_HEIGHT / height:.3f}:{palette.card}"
        node = pydot.Node(
            name,
            id=name,
            label=f'<<table border="0" cellspacing="0" cellpadding="0">{_padded(rows)}</table>>',
            tooltip=markup.tooltip(card.tooltip),
            fillcolor=fill,
            color=palette.fault(card.severity) if card.severity else palette.border.of(card.tint),
            penwidth=2.4 if card.severity else palette.line_width,
        )
        if card.severity:
            node.set("class", f"faulty {card.severity}")
        if card.is_gone:
            node.set("style", "rounded,filled,dashed")
        return node

    def _header(self, card: Card) -> str:
        title = self._titles.get(card.title) or shorten(card.title, _LONGEST_TITLE)
        aside = shorten(card.aside, _LONGEST_LABEL)
        colour, placing = self._palette.text, f'valign="bottom" height="{_HEADER_HEIGHT - _HEADER_DESCENT}"'
        # Runs of text share a baseline only within one cell.
        content = markup.span(title, _TITLE_SIZE, colour, is_bold=True)
        content += markup.span(f"   {aside}", _ROW_SIZE, colour) if aside else ""
        cells = f'<td align="left" {placing}{_least_width(title + aside, _TITLE_SIZE)}>{content}</td>'
        if card.is_closed:
            cells += _gap(_SIDE_PADDING) + _cell("+", _TITLE_SIZE, colour, f'align="right" {placing}', True)
        table = f'<table border="0" cellspacing="0" cellpadding="0"><tr>{cells}</tr></table>'
        return f'<tr><td colspan="2">{table}</td></tr>'

    def _row(self, row: CardRow, is_plain: bool) -> str:
        """On the fill of a measure, only the colour of plain text can be read."""
        palette = self._palette
        colour = palette.weight if row.is_weight else palette.text
        colour = palette.fault(row.severity) if row.severity else colour
        colour = palette.muted if row.is_listed and not row.label else colour
        colour, muted = (colour, palette.muted) if is_plain else (palette.text, palette.text)
        label = shorten(row.label, _LONGEST_LABEL if row.text else _LONGEST_TEXT)
        text = shorten(row.text, _LONGEST_TEXT)
        placing = f'align="left" height="{_ROW_HEIGHT}"'
        if row.is_listed and label:
            cells = _cell(f"{label}   ", _ROW_SIZE, colour, placing + ("" if text else ' colspan="2"'))
            cells += _cell(text, _ROW_SIZE, muted, 'align="right"') if text else ""
        elif label and text:
            cells = _cell(f"{label}   ", _ROW_SIZE, muted, placing, row.is_strong)
            cells += _cell(text, _ROW_SIZE, colour, 'align="right"', row.is_strong)
        else:
            colour = colour if text else muted
            cells = _cell(text or label, _ROW_SIZE, colour, f'{placing} colspan="2"', bool(row.severity))
        return f"<tr>{cells}</tr>"

    def _edge(self, edge: Edge, is_in_chain: bool) -> pydot.Edge:
        names = self._cards.edge_tooltip(edge)
        drawn = pydot.Edge(
            self.ids[edge.source],
            self.ids[edge.target],
            id=self._identify(edge, "edge"),
            tooltip=markup.tooltip(names),
        )
        if label := self._cards.edge_label(edge):
            text = markup.span(f" {shorten(label, _LONGEST_TEXT)} ", _ROW_SIZE, self._palette.muted)
            drawn.set("label", f"<{text}>")
            drawn.set("labeltooltip", markup.tooltip(names))
        if is_in_chain:
            drawn.set("weight", _CHAIN_WEIGHT)
        if not edge.values:
            drawn.set("style", "dashed")
        return drawn


def _sheath(parent: pydot.Graph, name: str) -> pydot.Subgraph:
    """An unseen frame for one box, which keeps labelled edges in the frames beside it from looping.

    Graphviz takes a passing edge for the border of the innermost frame around that edge's ends. If that frame
    holds the labelled edge too, its border lies on the wrong side, and the edge is led around its own label.
    """
    sheath = pydot.Subgraph(f"cluster_{name}", style="invis", id="", label="", tooltip="", margin=0)
    parent.add_subgraph(sheath)
    return sheath


def _cell(text: str, size: int, colour: str, placing: str, is_bold: bool = False) -> str:
    return f"<td {placing}{_least_width(text, size)}>{markup.span(text, size, colour, is_bold)}</td>"


def _least_width(text: str, size: int) -> str:
    return "" if text.isascii() else f' width="{markup.width_of(text, size)}"'


def _gap(width: int, rows: int = 1) -> str:
    return f'<td width="{width}" rowspan="{rows}"></td>'


def _spacer(height: int) -> str:
    return f'<tr><td colspan="2" height="{height}"></td></tr>'


def _padded(rows: list[str]) -> str:
    """Joins a table's rows, with an empty column at either side."""
    side = _gap(_SIDE_PADDING, len(rows))
    first = rows[0].removeprefix("<tr>").removesuffix("</tr>")
    return "".join([f"<tr>{side}{first}{side}</tr>", *rows[1:]])
