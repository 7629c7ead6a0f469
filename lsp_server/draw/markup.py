"""Text for Graphviz, in which names from the model stay text."""

import html
import re
import unicodedata

from lsp_server.base.wording import printable, shorten

_NOT_XML = re.compile("[\ufffe\uffff]")
_LONGEST_TOOLTIP_LINE = 300


def span(text: str, size: float, colour: str, is_bold: bool = False) -> str:
    """A run of text for an HTML-like label. Graphviz refuses an empty one."""
    content = _escaped(text) if text.strip() else " "
    return f'<font point-size="{size}" color="{colour}">{f"<b>{content}</b>" if is_bold else content}</font>'


def tooltip(text: str) -> str:
    lines = (_escaped(shorten(line, _LONGEST_TOOLTIP_LINE)) for line in text.split("\n"))
    # Graphviz resolves backslashes twice in a tooltip, so the look-alike is the only one that is safe.
    return '"' + "&#10;".join(lines).replace("\\\\", "\u29f5") + ' "'


def width_of(text: str, size: float) -> int:
    """A generous width in points. Without the fonts at hand, Graphviz knows the widths of ASCII alone."""
    ems = sum(1.0 if unicodedata.east_asian_width(letter) in "WFA" else 0.58 for letter in printable(text))
    return round(ems * size)


def _escaped(text: str) -> str:
    # Even in HTML-like labels, Graphviz replaces \N with the node's id.
    return html.escape(_NOT_XML.sub("\ufffd", printable(text))).replace("\\", "\\\\")
