"""Strings and paths. A part that is not known is kept as a hole, so that a file's name survives it."""

import os
import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from tree_sitter import Node

from lsp_server.callers.linking import HOLE, MOST_CANDIDATES, Trust
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.model_values import DynamicDim, FileContent, String
from lsp_server.callers.python.store import Store
from lsp_server.callers.python.values import (
    ABOUT_MODEL,
    BOOLEAN,
    UNKNOWN,
    ItemRow,
    Number,
    Value,
    is_onnx_path,
    is_unknown,
    items_of,
    number,
    present,
    text_of,
)

_MOST_CHARACTERS = 4096
_PERCENT_FIELD = re.compile(r"%(%|[^a-zA-Z%]*[a-zA-Z])")
_BRACE_FIELD = re.compile(r"\{(\{|[^{}]*\})|\}\}")


def string_of(value: Value | None) -> String:
    """What `str` makes of a value."""
    value = present(value or UNKNOWN)
    if isinstance(value, String):
        return replace(value, is_path=False) if value.is_path else value
    if isinstance(value, Number) and value.value is not None:
        return String(str(value.value))
    return String(str(value.name) if isinstance(value, DynamicDim) else HOLE)


def made_of(text: str, parts: Sequence[String], is_path: bool = False) -> String:
    places = [part.place for part in parts if part.place]
    trust = max((part.trust for part in parts), default=Trust.FIXED)
    return String(
        text if len(text) <= _MOST_CHARACTERS else HOLE, places[-1] if places else None, trust, is_path
    )


def trusted(store: Store, string: String, trust: Trust) -> String:
    """The string, trusted no more than that."""
    return store.mapped(string, lambda each: replace(each, trust=max(each.trust, trust)))


def concatenated(parts: Sequence[String]) -> String:
    return made_of("".join(part.text for part in parts), parts)


def joined_path(values: Sequence[Value], is_path: bool) -> String:
    parts = [string_of(value) for value in values]
    text = posixpath.join("", *(part.text for part in parts))
    return made_of(str(PurePosixPath(text)) if is_path else text, parts, is_path)


def formatted_with_percent(template: String, argument: Value) -> String:
    values = iter(argument.items or () if isinstance(argument, ItemRow) else (argument,))
    parts = []
    for index, piece in enumerate(_PERCENT_FIELD.split(template.text)):
        if index % 2 == 0 or piece == "%":
            parts.append(replace(template, text=piece))
        else:
            value = next(values, UNKNOWN)
            is_plain = piece == "s" or (piece == "d" and isinstance(value, Number) and value.kind is int)
            parts.append(string_of(value if is_plain else UNKNOWN))
    return concatenated(parts)


def _format(call: Invocation) -> Value:
    template, values, used = string_of(call[0]), iter(call.rest(1)), []

    def fill(field: re.Match[str]) -> str:
        if field[0] in ("{{", "}}"):
            return field[0][0]
        name = field[1][:-1]
        value = call.get(int(name) + 1) if name.isdecimal() and len(name) < 3 else call.get(None, name)
        if name[:1] in ("", ":", "!"):
            value = next(values, None)
        used.append(string_of(None if ":" in name or "!" in name else value))
        return used[-1].text

    return made_of(_BRACE_FIELD.sub(fill, template.text), [*used, template])


def _by_python(call: Invocation) -> Value:
    """The methods that Python can work out for us, once all arguments are known strings."""
    receiver, texts = string_of(call[0]), [text_of(value) for value in call.rest(1)]
    if receiver.known is None or None in texts or call.keywords or call.is_open:
        is_list = call.name in ("split", "rsplit", "splitlines")
        return call.machine.store.new_list(ItemRow(None, String(HOLE))) if is_list else UNKNOWN
    try:
        result = getattr(receiver.text, call.name)(*texts)
    except (TypeError, ValueError):
        return UNKNOWN
    if isinstance(result, list):
        return call.machine.store.new_list(call.machine.store.row([made_of(t, [receiver]) for t in result]))
    return made_of(result, [receiver]) if isinstance(result, str) else number(result)


def _join(call: Invocation) -> Value:
    items = items_of(call[1])
    if items is None:
        return String(HOLE)
    parts = [string_of(item) for item in items]
    return made_of(string_of(call[0]).text.join(part.text for part in parts), parts)


def _rewritten(rewrite: Callable[[str], str], call: Invocation) -> Value:
    path = call[0]
    return replace(path, text=rewrite(path.text)) if isinstance(path, String) else String(HOLE)


def _dirname(text: str) -> str:
    name = posixpath.basename(text)
    # A hole may hide any number of separators.
    if HOLE in name:
        return HOLE
    return posixpath.normpath(f"{text}/..") if name in (".", "..") else posixpath.dirname(text)


def _parent(path: String) -> String:
    return replace(path, text=_dirname(path.text) or ".")


def _home(text: str) -> str:
    return os.path.expanduser("~") + text[1:] if text.startswith("~/") or text == "~" else text


def _split(call: Invocation) -> Value:
    path = string_of(call[0])
    if HOLE in path.text:
        return ItemRow((String(HOLE), String(HOLE)))
    pieces = posixpath.splitext(path.text) if call.name == "splitext" else posixpath.split(path.text)
    return ItemRow(tuple(replace(path, text=piece) for piece in pieces))


def _with_name(call: Invocation) -> Value:
    return joined_path([_parent(string_of(call[0])), call[1]], is_path=True)


def _with_suffix(call: Invocation) -> Value:
    path, suffix = string_of(call[0]), string_of(call[1])
    return made_of(posixpath.splitext(path.text)[0] + suffix.text, [path, suffix], is_path=True)


def _str(call: Invocation) -> Value:
    """A printed shape or type is a common thing to branch on."""
    return ABOUT_MODEL if call[0] is ABOUT_MODEL or items_of(call[0]) else string_of(call[0])


def _open(call: Invocation) -> Value:
    path, mode = call.get(0, "file"), call.get(1, "mode")
    if not isinstance(path, String):
        return UNKNOWN
    if mode is None or text_of(mode) in ("r", "rb", "rt"):
        return FileContent(path)
    return _write(call)


def _read(call: Invocation) -> Value:
    return FileContent(path) if isinstance(path := call[0], String) else UNKNOWN


def _write(call: Invocation) -> Value:
    call.machine.trace.written.add(posixpath.basename(string_of(call.get(0, "file")).text))
    return UNKNOWN


def _models_matching(call: Invocation) -> Value:
    """`glob` may find other files when the code runs, so those of today are known by their names alone."""
    machine, is_path = (
        call.machine,
        isinstance(call[0], String) and call[0].is_path and len(call.positional) > 1,
    )
    pattern = joined_path(call.rest()[: 1 + is_path], is_path)
    if HOLE in pattern.text or "**" in pattern.text or not is_onnx_path(pattern):
        return UNKNOWN
    wanted, host = machine.linker.candidates(pattern.text), machine.trace.host
    found = [path for path in host.model_paths() if any(path.match(each.as_posix()) for each in wanted)]
    paths = [String(f"{HOLE}/{path.parent.name}/{path.name}", is_path=is_path) for path in found]
    return machine.store.new_list(ItemRow(None, machine.store.join_all(paths[: MOST_CANDIDATES + 1])))


def _exists(call: Invocation) -> Value:
    path = string_of(call[0])
    call.machine.trace.handled.add(path.text)
    is_searched = is_onnx_path(path) and path.known and _is_in_a_search(call.place.node)
    return number(True) if is_searched and call.machine.linker.resolve(path.text).is_firm else BOOLEAN


def _is_in_a_search(test: Node) -> bool:
    """Whether a loop tests its items for the first that exists. Elsewhere both outcomes are followed."""
    clause = test.parent
    if clause is None or clause.type != "if_statement":
        return clause is not None and clause.type == "if_clause"
    loop = clause.parent and clause.parent.parent
    return loop is not None and loop.type == "for_statement"


def _change_folder(is_lasting: bool, call: Invocation) -> Value:
    route = call.machine.route
    is_certain = is_lasting and not route.guards and not route.is_supposed
    call.machine.linker.change_folder(None if is_unknown(call[0]) else string_of(call[0]).known, is_certain)
    return UNKNOWN


def _extend_search_path(call: Invocation) -> Value:
    folder, machine = text_of(call[call.name == "insert"]), call.machine
    if folder is not None:
        machine.modules.search_in(machine.linker.candidates(folder), is_first=call.name == "insert")
    return UNKNOWN


def path_attribute(path: String, name: str) -> Value:
    if name == "parent":
        return _parent(path)
    if name == "parents":
        return ItemRow(tuple(path := _parent(path) for _ in range(8)))
    if name in ("name", "stem", "suffix") and HOLE not in posixpath.basename(path.text):
        return made_of(getattr(PurePosixPath(path.text), name), [path])
    return UNKNOWN


STRING_METHODS: dict[str, Handler] = {
    "format": _format,
    "join": _join,
    **dict.fromkeys(("replace", "lower", "upper", "strip", "lstrip", "rstrip", "split", "find"), _by_python),
    **dict.fromkeys(("startswith", "endswith", "removeprefix", "removesuffix"), _by_python),
    **dict.fromkeys(("isdigit", "isnumeric", "isdecimal", "rsplit", "splitlines"), _by_python),
}
PATH_METHODS: dict[str, Handler] = {
    "joinpath": lambda call: joined_path(call.rest(), is_path=True),
    "with_name": _with_name,
    "with_suffix": _with_suffix,
    "expanduser": partial(_rewritten, _home),
    "open": _open,
    "glob": _models_matching,
    **dict.fromkeys(("read_bytes", "read_text"), _read),
    **dict.fromkeys(("write_bytes", "write_text"), _write),
    **dict.fromkeys(("resolve", "absolute"), partial(_rewritten, posixpath.normpath)),
    **dict.fromkeys(("as_posix", "__str__"), lambda call: string_of(call[0])),
    **dict.fromkeys(("exists", "is_file"), _exists),
}
FUNCTIONS: dict[str, Handler] = {
    **dict.fromkeys(("builtins.open", "io.open", "codecs.open"), _open),
    "os.chdir": partial(_change_folder, True),
    "contextlib.chdir": partial(_change_folder, False),
    **dict.fromkeys(("sys.path.insert", "sys.path.append"), _extend_search_path),
    "glob.glob": _models_matching,
    "os.getcwd": lambda _: String("."),
    "os.path.join": lambda call: String(HOLE) if call.is_open else joined_path(call.rest(), is_path=False),
    "os.path.dirname": partial(_rewritten, _dirname),
    "os.path.basename": partial(_rewritten, posixpath.basename),
    "os.path.expanduser": partial(_rewritten, _home),
    "pathlib.Path.cwd": lambda _: String(".", is_path=True),
    "pathlib.Path.home": lambda _: String(_home("~"), is_path=True),
    **dict.fromkeys(("builtins.str", "os.fspath"), _str),
    **dict.fromkeys(
        ("os.path.abspath", "os.path.realpath", "os.path.normpath"), partial(_rewritten, posixpath.normpath)
    ),
    **dict.fromkeys(("os.path.split", "os.path.splitext"), _split),
    **dict.fromkeys(("os.path.exists", "os.path.isfile"), _exists),
    **dict.fromkeys(
        ("pathlib.Path", "pathlib.PurePath", "pathlib.PosixPath", "etils.epath.Path"),
        lambda call: joined_path([UNKNOWN] if call.is_open else call.rest(), is_path=True),
    ),
}
