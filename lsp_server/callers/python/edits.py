"""The edits behind quick fixes. Each gives None for code in another file, or of another kind."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from lsp_server.base.diagnostics import Fix, TextEdit
from lsp_server.base.text import Span
from lsp_server.base.wording import quote

if TYPE_CHECKING:
    from lsp_server.callers.python.events import Run, Trace
    from lsp_server.callers.python.parsing.tree import Place, Source
    from lsp_server.callers.python.signature import Port
    from lsp_server.callers.python.values import Entry

_PRIMARIES = ("identifier", "attribute", "subscript", "call", "parenthesized_expression", "list")
_NUMPY_IMPORT = re.compile(r"import +(?:[\w. ]+, *)*numpy(?: +as +(\w+))?(?![\w.])")
_IMPORT = re.compile(r"import |from (?!__future__)")


def literal(text: str, mark: str = '"') -> str:
    """A Python string literal."""
    escaped = "".join(
        c if c.isprintable() and c != "\\" else c.encode("unicode_escape").decode() for c in text
    )
    return mark + escaped.replace(mark, "\\" + mark) + mark


def numpy_name(trace: Trace) -> tuple[str, tuple[TextEdit, ...]]:
    """What the file calls NumPy, and the edit that imports it when it does not."""
    return _numpy_name_in(trace.source)


# Every fix in a file asks, and the answer takes a pass over all its lines.
@lru_cache(maxsize=1)
def _numpy_name_in(source: Source) -> tuple[str, tuple[TextEdit, ...]]:
    text = source.text
    starts = [line.span.start for line in source.layout.lines if not line.indent]
    for start in starts:
        if match := _NUMPY_IMPORT.match(text.content, start):
            return match[1] or "numpy", ()
    at = next((start for start in starts if _IMPORT.match(text.content, start)), starts[0] if starts else 0)
    return "np", (TextEdit(Span(at, at), f"import numpy as np{text.newline}"),)


def dtype_code(numpy: str, dtype: str | None) -> str:
    return {"bool": "bool", "string": "object"}.get(dtype or "") or f"{numpy}.{dtype}"


def own_expression(trace: Trace, run: Run, entry: Entry) -> Place | None:
    """The expression that gives this entry's value and no other's, which a comprehension's does not."""
    place = entry.place
    if place is None or place.source is not trace.source or place.node.type.endswith(("splat", "assignment")):
        return None
    entries = run.table.entries.values() if run.table else ()
    return None if sum(other.place == place for other in entries) > 1 else place


def wrapped(
    trace: Trace, place: Place | None, title: str, before: str, after: str, safe: bool = True
) -> Fix | None:
    if place is None or place.source is not trace.source:
        return None
    start, end = place.span
    if place.node.type == "expression_list" or (not before and place.node.type not in _PRIMARIES):
        before, after = f"{before}(", f"){after}"
    edits = (TextEdit(Span(start, start), before), TextEdit(Span(end, end), after))
    return Fix(title, tuple(edit for edit in edits if edit.new_text), safe)


def with_imports(fix: Fix | None, imports: tuple[TextEdit, ...]) -> Fix | None:
    return fix and Fix(fix.title, (*imports, *fix.edits), fix.safe)


def renamed(trace: Trace, place: Place | None, old: str, new: str | None) -> Fix | None:
    """Corrects a name that stands in the code as a string or as a keyword."""
    if place is None or place.source is not trace.source or new is None:
        return None
    code = place.code
    if place.node.type == "string" and code[1:-1] == old:
        return Fix(f"Change to {quote(new)}", (TextEdit(place.span, literal(new, code[0])),), safe=False)
    if place.node.type == "identifier" and code == old and new.isidentifier():
        return Fix(f"Change to {quote(new)}", (TextEdit(place.span, new),), safe=False)
    return None


def with_entries(
    trace: Trace, display: Place | None, title: str, entries: Sequence[tuple[str, str]]
) -> Fix | None:
    """Adds entries at the end of `{...}` or `dict(...)`, laid out as the last one is."""
    if display is None or display.source is not trace.source:
        return None
    text, is_call = trace.source.text, display.node.type == "call"
    brackets = display.node.children[-1] if is_call else display.node
    if brackets.type not in ("dictionary", "argument_list"):
        return None
    last = next((child for child in reversed(brackets.named_children) if not child.is_extra), None)
    mark = "'" if last and display.source[last].startswith("'") else '"'
    codes = [_entry_code(name, value, mark, is_call) for name, value in entries]
    if last is None:
        return Fix(
            title,
            (TextEdit(Span(brackets.start_byte + 1, brackets.start_byte + 1), ", ".join(codes)),),
            False,
        )
    indent = text.content[text.line_starts[text.line_of(last.start_byte)] : last.start_byte]
    separator = f",{text.newline}{indent}" if indent.isspace() else ", "
    added = "".join(separator + code for code in codes)
    return Fix(title, (TextEdit(Span(last.end_byte, last.end_byte), added),), safe=False)


def _entry_code(name: str, value: str, mark: str, is_keyword: bool) -> str:
    if is_keyword and name.isidentifier():
        return f"{name}={value}"
    pair = f"{literal(name, mark)}: {value}"
    return f"**{{{pair}}}" if is_keyword else pair


def placeholder(port: Port, numpy: str, shape: str) -> str:
    """An array that an input accepts. A mask of zeros would hide everything, so it gets ones."""
    filler = "ones" if "mask" in port.name.lower() else "zeros"
    return f"{numpy}.{filler}({shape}, dtype={dtype_code(numpy, port.dtype)})"


def without_entry(trace: Trace, entry: Entry, key: str) -> Fix | None:
    pair = entry.key_place.node.parent if entry.key_place and entry.key_place.source is trace.source else None
    if pair is None or pair.parent is None or pair.parent.type not in ("dictionary", "argument_list"):
        return None
    following, previous = pair.next_named_sibling, pair.prev_named_sibling
    if following:
        span = Span(pair.start_byte, following.start_byte)
    elif previous and not previous.is_extra:
        span = Span(previous.end_byte, pair.end_byte)
    else:
        return None
    return Fix(f"Remove {quote(key)} from the feed", (TextEdit(span, ""),), safe=False)
