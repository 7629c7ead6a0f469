"""Spells the rules' remedies as edits to JavaScript."""

import re
from functools import lru_cache

from tree_sitter import Node

from lsp_server.base.diagnostics import Fix, TextEdit, insertion
from lsp_server.base.text import Span
from lsp_server.callers import remedies
from lsp_server.callers.javascript.notation import access, is_name, key, literal
from lsp_server.callers.javascript.parsing import FUNCTIONS, Source, has_keyword, parts, unwrapped
from lsp_server.callers.javascript.runtime import DTYPES, TYPED_ARRAYS
from lsp_server.callers.tree_edits import appended, without, wrapped
from lsp_server.callers.trees import span_of
from lsp_server.model.interface import Port

_SHORTHANDS = ("shorthand_property_identifier", "shorthand_property_identifier_pattern")
_HOLDERS = TYPED_ARRAYS | {"bool": "Uint8Array"}


def spell(source: Source, remedy: remedies.Remedy) -> Fix | None:
    """None for code in another file, or of a kind that the remedy does not fit."""
    location = remedy.location
    if location is None or location.text is not source.text or location.span is None:
        return None
    node = source.node_over(location.span)
    given = parts(node.child_by_field_name("arguments")) if node.type == "new_expression" else []
    is_tensor = bool(given) and source[node].partition("(")[0].rstrip().endswith("Tensor")
    edits: list[TextEdit] = []
    match remedy.edit:
        case remedies.Cast(dtype) if dtype in _HOLDERS and dtype != "float16":
            edits = _retyped(source, given, dtype) if is_tensor else _converted(source, node, dtype)
        # Other dims alone would not move the data, so there is no fix for a layout.
        case remedies.Rearrange(added, ()) if is_tensor and given[-1].type == "array" and given[2:]:
            edits = [
                insertion(given[-1].start_byte + 1, ", ".join("1" * added) + ", " * bool(parts(given[-1])))
            ]
        case "take_first" if is_tensor and given[-1].type == "array" and given[2:] and parts(given[-1])[1:]:
            edits = without(parts(given[-1])[0])
        case remedies.MakeArray(port, added):
            edits = _as_tensor(source, node, port, is_single=bool(added))
        case remedies.Rename() as rename:
            edits = _renamed(source, location.span, rename)
        case list(entries):
            edits = _with_entries(source, node, entries)
        case remedies.NameInputs([name], is_single=True):
            edits = wrapped(node, f"{{ {key(name, _mark(source))}: ", " }")
        case remedies.NameInputs(names) if node.type == "array" and len(parts(node)) == len(names):
            pairs = (
                f"{key(name, _mark(source))}: {source[item]}"
                for name, item in zip(names, parts(node), strict=True)
            )
            edits = [] if "..." in source[node] else [TextEdit(span_of(node), f"{{ {', '.join(pairs)} }}")]
        case remedies.AskFor(names) if listed := parts(node.child_by_field_name("arguments")):
            edits = [
                insertion(
                    listed[0].end_byte, f", [{', '.join(literal(name, _mark(source)) for name in names)}]"
                )
            ]
        case remedies.Await() if _may_await(source, node):
            is_owner = node.parent is not None and node.parent.child_by_field_name("object") == node
            edits = wrapped(node, "(await ", ")") if is_owner else wrapped(node, "await ", "")
        case "remove":
            entry = node if node.type in _SHORTHANDS else node.parent
            edits = without(entry) if entry and entry.parent and entry.parent.type == "object" else []
    # A tensor that is made elsewhere may serve other code too.
    is_inline = is_tensor and node.parent is not None and node.parent.type == "pair"
    is_inline &= not any(_may_view_bytes(each) for each in given[1:2])
    is_safe = remedy.is_safe and (is_inline or isinstance(remedy.edit, remedies.NameInputs))
    return Fix(remedy.title, tuple(edits), is_safe) if edits else None


# Every fix in a file asks.
@lru_cache(maxsize=1)
def _mark(source: Source) -> str:
    """The quotation mark that the file uses."""
    marks = [source.text.content[span.start] for span in source.layout.strings]
    return "'" if marks.count("'") > marks.count('"') else '"'


def _may_await(source: Source, node: Node) -> bool:
    above = node.parent
    while above and above.type not in FUNCTIONS and above.type != "class_body":
        above = above.parent
    return has_keyword(above, "async") if above else source.is_module


def _retyped(source: Source, given: list[Node], dtype: str) -> list[TextEdit]:
    named = unwrapped(given[0])
    if named.type != "string" or len(given) < 2:
        return []
    old, data = source[named][1:-1], given[1]
    edits = [TextEdit(span_of(named), literal(dtype, source[named][0]))]
    is_plain = data.type == "array" and not _is_big(old)
    return edits if is_plain else edits + _converted(source, data, dtype, _is_big(old))


def _may_view_bytes(data: Node) -> bool:
    """Whether it makes a typed array of what could be a buffer. Another class would read other numbers."""
    made = unwrapped(data)
    given = parts(made.child_by_field_name("arguments")) if made.type == "new_expression" else []
    return any(each.type not in ("array", "number", "binary_expression") for each in given[:1])


def _is_big(dtype: str) -> bool:
    return dtype.endswith("int64")


def _converted(source: Source, data: Node, dtype: str, is_big: bool | None = None) -> list[TextEdit]:
    """`is_big` tells whether the items are BigInts, if that is known."""
    made = unwrapped(data).child_by_field_name("constructor")
    is_alike = made and source[made] in DTYPES and _is_big(DTYPES[source[made]]) == _is_big(dtype)
    # The bytes of a buffer would be other numbers.
    if made and is_alike and "buffer" not in source[data].lower():
        return [TextEdit(span_of(made), _HOLDERS[dtype])]
    mapper = "BigInt" if _is_big(dtype) else "Number"
    return wrapped(data, f"{_HOLDERS[dtype]}.from(", ")" if is_big == _is_big(dtype) else f", {mapper})")


@lru_cache(maxsize=1)
def _tensor_class(source: Source) -> str | None:
    content = source.text.content
    found = re.search(r"\bnew ((?:\w+\.)*Tensor)\(", content) or re.search(r"[{,]\s*(Tensor)\s*[,}]", content)
    owner = re.search(r"\b(\w+)\.InferenceSession\b|import (?:\* as )?(\w+) from .onnxruntime", content)
    return found[1] if found else f"{owner[1] or owner[2]}.Tensor" if owner else None


def _as_tensor(source: Source, node: Node, port: Port, is_single: bool) -> list[TextEdit]:
    tensor, code = _tensor_class(source), source[node]
    if not tensor or port.dims is None or not port.dtype or port.dtype == "float16":
        return []
    sizes = [str(dim) if isinstance(dim, int) else "1" for dim in port.dims]
    if port.dims and not isinstance(port.dims[-1], int) and set(sizes) == {"1"} and not is_single:
        if not is_name(code) and node.type != "array":
            return []
        sizes[-1] = f"{code}.length" if is_name(code) else str(len(parts(node)))
    is_single |= node.type in ("number", "string")
    before = f"{code}: " * (node.type in _SHORTHANDS) + f"new {tensor}({literal(port.dtype, _mark(source))}, "
    return wrapped(node, before + "[" * is_single, f"{']' * is_single}, [{', '.join(sizes)}])")


def _renamed(source: Source, span: Span, rename: remedies.Rename) -> list[TextEdit]:
    """Corrects a name where it is used, or else in the constant that spells it."""
    if rename.spelling is None:
        return [TextEdit(span, rename.new)]
    node, mark = unwrapped(source.node_over(span)), _mark(source)
    is_spelt_here = source[node].strip("\"'`") == rename.old and node.type != "identifier"
    if not is_spelt_here or rename.is_use_shared:
        text, spelt = rename.spelling
        if (
            text is not source.text
            or not spelt
            or rename.is_spelling_shared
            or text[spelt][1:-1] != rename.old
        ):
            return []
        node = source.node_over(spelt)
    if node.type in ("string", "template_string"):
        return [TextEdit(span_of(node), literal(rename.new, source[node][0]))]
    if node.type in _SHORTHANDS:
        return [insertion(node.start_byte, f"{key(rename.new, mark)}: ")]
    if node.parent and node.parent.type == "member_expression" and (dot := node.prev_sibling):
        code = access(rename.new, mark)
        return [
            TextEdit(
                Span(dot.start_byte, node.end_byte), code if dot.type == "." else f"?.{code.lstrip('.')}"
            )
        ]
    return [TextEdit(span_of(node), key(rename.new, mark))]


def _with_entries(source: Source, display: Node, entries: list[remedies.NewEntry]) -> list[TextEdit]:
    """Adds entries at the end of an object, laid out as the last one is."""
    tensor, mark = _tensor_class(source), _mark(source)
    if display.type != "object" or not tensor or any(entry.port.dtype not in _HOLDERS for entry in entries):
        return []
    codes = [f"{key(each.port.name, mark)}: new {tensor}({_placeholder(each, mark)})" for each in entries]
    if not parts(display):
        return [insertion(display.start_byte + 1, f" {', '.join(codes)} ")]
    return appended(source.text, parts(display)[-1], codes)


def _placeholder(entry: remedies.NewEntry, mark: str) -> str:
    """The arguments of a tensor that fits. A mask of zeros would hide everything, so it gets ones."""
    (port, sizes), dtype = entry, entry.port.dtype or ""
    if isinstance(sizes, str):
        length, dims = f"{sizes}.size", f"{sizes}.dims"
    else:
        codes = [
            str(size) if isinstance(size, int) else f"{size.variable}.dims[{size.axis}]" for size in sizes
        ]
        length, dims = " * ".join(code for code in codes if code != "1") or "1", f"[{', '.join(codes)}]"
    ones = f".fill(1{'n' * _is_big(dtype)})" * ("mask" in port.name.lower())
    holder = "Uint16Array" if dtype == "float16" else _HOLDERS[dtype]
    return f"{literal(dtype, mark)}, new {holder}({length}){ones}, {dims}"
