"""Spells the rules' remedies as edits to Python code."""

import re
from functools import lru_cache

from tree_sitter import Node

from lsp_server.base.diagnostics import Fix, TextEdit, insertion
from lsp_server.base.text import Span
from lsp_server.callers import remedies
from lsp_server.callers.python.notation import literal
from lsp_server.callers.python.parsing.tree import Source, parts, span_of
from lsp_server.callers.tree_edits import appended, without, wrapped

_PRIMARIES = ("identifier", "attribute", "subscript", "call", "parenthesized_expression", "list")
_NUMPY_IMPORT = re.compile(r"import +(?:[\w. ]+, *)*numpy(?: +as +(\w+))?(?![\w.])")
_IMPORT = re.compile(r"import |from (?!__future__)")
_AROUND = {
    "take_first": ("", "[0]"),
    "take_name": ("", ".name"),
    "take_names": ("[output.name for output in ", "]"),
    "put_in_list": ("[", "]"),
    "ask_for_all": ("None, ", ""),
    "unwrap": ("", ".detach().cpu().numpy()"),
}


def spell(source: Source, remedy: remedies.Remedy) -> Fix | None:
    """None for code in another file, or of a kind that the remedy does not fit."""
    location = remedy.location
    if location is None or location.text is not source.text or location.span is None:
        return None
    node, (numpy, imports) = source.node_at(location), numpy_name(source)
    match remedy.edit:
        case remedies.Cast(dtype):
            edits = _wrapped(node, "", f".astype({literal(dtype) if imports else _dtype_code(numpy, dtype)})")
        case remedies.Rearrange(added, order):
            axes = f"[{', '.join(['None'] * added)}]" if added else ""
            edits = _wrapped(node, "", f".transpose{order}{axes}" if order else axes)
        case remedies.MakeArray(port, added):
            after = f"{']' * added}, dtype={_dtype_code(numpy, port.dtype)})"
            edits = imports + _wrapped(node, f"{numpy}.array({'[' * added}", after)
        case remedies.Rename(old, new, None):
            edits = _renamed(source.text[location.span], location.span, node, old, new)
        case remedies.Rename() as rename:
            edits = _respelt(source, node, rename)
        case list(entries):
            edits = _with_entries(source, node, {e.port.name: _placeholder(numpy, e) for e in entries})
            edits = edits and imports + edits
        case remedies.NameInputs([name], is_single=True):
            edits = _wrapped(node, f"{{{literal(name)}: ", "}")
        case remedies.NameInputs(names):
            edits = _named(source, node, names)
        case "remove":
            edits = _without_entry(node)
        case str(plain):
            edits = _wrapped(node, *_AROUND[plain])
        case _:
            return None
    return Fix(remedy.title, tuple(edits), remedy.is_safe) if edits else None


# Every fix in a file asks, and the answer takes a pass over all its lines.
@lru_cache(maxsize=1)
def numpy_name(source: Source) -> tuple[str, list[TextEdit]]:
    """What the file calls NumPy, and the edit that imports it when it does not."""
    text, layout = source.text, source.layout
    starts = [line.start for line, indent in zip(layout.lines, layout.indents, strict=True) if not indent]
    for start in starts:
        if match := _NUMPY_IMPORT.match(text.content, start):
            return match[1] or "numpy", []
    at = next((start for start in starts if _IMPORT.match(text.content, start)), starts[0] if starts else 0)
    return "np", [insertion(at, f"import numpy as np{text.newline}")]


def _dtype_code(numpy: str, dtype: str | None) -> str:
    return {"bool": "bool", "string": "object"}.get(dtype or "") or f"{numpy}.{dtype}"


def _wrapped(node: Node, before: str, after: str) -> list[TextEdit]:
    if node.type == "expression_list" or (not before and node.type not in _PRIMARIES):
        before, after = f"{before}(", f"){after}"
    return wrapped(node, before, after)


def _renamed(code: str, span: Span, node: Node, old: str, new: str) -> list[TextEdit]:
    """Corrects a name that is a whole string, a keyword, or a part of a string or of a comment."""
    if node.type == "string" and code[1:-1] == old:
        return [TextEdit(span, literal(new, code[0]))]
    return [TextEdit(span, new)] if code == old and (node.type != "identifier" or new.isidentifier()) else []


def _respelt(source: Source, use: Node, rename: remedies.Rename) -> list[TextEdit]:
    """Other code may need a constant as it is, so the new name takes the constant's place in this call."""
    spelling = rename.spelling
    spelt = source.node_at(spelling) if spelling and spelling.text is source.text else None
    variable = _variable_that_holds(source, spelt) if spelt and use not in (spelt, spelt.parent) else None
    for node in () if rename.is_use_shared else parts(use) if use.type in ("list", "tuple") else (use,):
        name = source[node].rpartition(".")[2] if node.type in ("identifier", "attribute") else ""
        is_own_constant = name == variable and spelt and spelt.parent and spelt.parent.type == "assignment"
        if is_own_constant or (spelt is None and node == use and name.isupper()):
            return [TextEdit(span_of(node), literal(rename.new))]
    mentions = len(re.findall(rf"\b{re.escape(variable)}\b", source.text.content)) if variable else 0
    if spelt is None or rename.is_spelling_shared or mentions > 2:
        return []
    return _renamed(source[spelt], span_of(spelt), spelt, rename.old, rename.new)


def _variable_that_holds(source: Source, node: Node) -> str | None:
    above = node.parent
    while above and above.type in ("list", "tuple", "expression_list", "pair", "dictionary"):
        above = above.parent
    target = above.child_by_field_name("left") if above and above.type == "assignment" else None
    return source[target].rpartition(".")[2] if target else None


def _named(source: Source, node: Node, names: list[str]) -> list[TextEdit]:
    items = parts(node)
    is_flat = not any(item.type in ("list_splat", "tuple") for item in items)
    if node.type not in ("list", "tuple") or not is_flat or len(items) != len(names):
        return []
    pairs = (f"{literal(name)}: {source[item]}" for name, item in zip(names, items, strict=True))
    return [TextEdit(span_of(node), f"{{{', '.join(pairs)}}}")]


def _with_entries(source: Source, display: Node, entries: dict[str, str]) -> list[TextEdit]:
    """Adds entries at the end of `{...}` or `dict(...)`, laid out as the last one is."""
    is_call = display.type == "call"
    brackets = display.children[-1] if is_call else display
    if brackets.type not in ("dictionary", "argument_list"):
        return []
    last = next(reversed(parts(brackets)), None)
    mark = "'" if last and source[last].startswith("'") else '"'
    codes = [_entry_code(name, value, mark, is_call) for name, value in entries.items()]
    if last is None:
        return [insertion(brackets.start_byte + 1, ", ".join(codes))]
    return appended(source.text, last, codes)


def _entry_code(name: str, value: str, mark: str, is_keyword: bool) -> str:
    if is_keyword and name.isidentifier():
        return f"{name}={value}"
    pair = f"{literal(name, mark)}: {value}"
    return f"**{{{pair}}}" if is_keyword else pair


def _placeholder(numpy: str, entry: remedies.NewEntry) -> str:
    """An array that an input accepts. A mask of zeros would hide everything, so it gets ones."""
    port, sizes = entry
    if isinstance(sizes, str):
        shape = f"{sizes}.shape"
    else:
        codes = [str(s) if isinstance(s, int) else f"{s.variable}.shape[{s.axis}]" for s in sizes]
        shape = f"({', '.join(codes)}{',' * (len(codes) == 1)})"
    filler = "ones" if "mask" in port.name.lower() else "zeros"
    return f"{numpy}.{filler}({shape}, dtype={_dtype_code(numpy, port.dtype)})"


def _without_entry(key: Node) -> list[TextEdit]:
    pair = key.parent
    if pair is None or pair.parent is None or pair.parent.type not in ("dictionary", "argument_list"):
        return []
    return without(pair)
