"""The values that the code reads from JSON, YAML, TOML and INI files."""

from configparser import ConfigParser
from dataclasses import replace
from functools import partial

from lsp_server.base.data_files import Format
from lsp_server.callers.linking import HOLE, Trust, one_of
from lsp_server.callers.python.library import containers
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.plain_data import is_parsed, parsed
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.model_values import FileContent, String
from lsp_server.callers.python.store import Store
from lsp_server.callers.python.values import (
    CONTENTS,
    INTEGER,
    MOST_ITEMS,
    NONE,
    UNKNOWN,
    Dict,
    Entry,
    ItemRow,
    Number,
    Table,
    Value,
    flag,
    items_of,
    number,
    text_of,
)

_MOST_VALUES = 2000
_MOST_DEPTH = 12
_MOST_NESTING = 3
_HARMLESS_KEYWORDS = frozenset({"Loader", "stream", "fp", "encoding"})


class DottedDict(Dict):
    """A dict whose keys are also its attributes, as those of OmegaConf and EasyDict are."""


class _Converter:
    """Turns parsed data into values. Of a file that is only a default, just the strings are kept."""

    def __init__(self, store: Store, trust: Trust) -> None:
        self._store = store
        self._trust = max(trust, Trust.DEFAULT)
        self._room = _MOST_VALUES

    def convert(self, data: object, depth: int = 0) -> Value:
        self._room -= 1
        if self._room < 0 or depth > _MOST_DEPTH:
            return UNKNOWN
        is_assumed = self._trust is Trust.ASSUMED
        match data:
            case bool():
                return flag(data)
            case int() | float():
                return Number(type(data)) if is_assumed else number(data)
            case str() if HOLE not in data:
                return String(data, trust=self._trust)
            case list() if len(data) <= MOST_ITEMS:
                items = [self.convert(item, depth + 1) for item in data]
                return self._store.new_list(ItemRow(tuple(items)))
            case dict() if len(data) <= MOST_ITEMS and all(isinstance(key, str | int) for key in data):
                entries: dict[str | float, Entry] = {
                    key: Entry(
                        String(key) if isinstance(key, str) else number(key), self.convert(item, depth + 1)
                    )
                    for key, item in data.items()
                }
                return self._store.new_dict(Table(entries))
            case dict() if {*map(type, data.values())} == {int}:
                return self._store.new_dict(Table(is_open=True, element=INTEGER))
        return NONE if data is None and not is_assumed else UNKNOWN


def _read(call: Invocation, path: String, kind: Format) -> Value | None:
    machine = call.machine
    # Code that makes a relative path absolute gives two spellings of one file.
    texts = [each.text for each in machine.store.alternatives(path) or (path,)]
    resolution = None if HOLE in "".join(texts) else one_of([*map(machine.linker.resolve, texts)])
    if not resolution or len(resolution.paths) != 1 or resolution.paths[0].name in machine.trace.written:
        return None
    data = machine.trace.data(resolution.paths[0], kind)
    if not isinstance(data, dict | list):
        return None
    return _Converter(machine.store, path.trust if resolution.is_firm else Trust.ASSUMED).convert(data)


def _load(kind: Format, call: Invocation) -> Value:
    if not _HARMLESS_KEYWORDS.issuperset(call.keywords) or call.is_open:
        return UNKNOWN
    source = call.get(0, "stream", "fp")
    # The `toml` package takes a path too.
    if isinstance(source, String) and kind == "toml" and call.name == "load":
        source = FileContent(source)
    value = _read(call, source.path, kind) if isinstance(source, FileContent) else None
    return value or parsed(call)


def _dotted(store: Store, value: Value, depth: int = 0) -> Value:
    """A copy of parsed settings. OmegaConf fills in `${...}`, which we do not."""
    if isinstance(value, String) and "${" in value.text:
        return UNKNOWN
    if not isinstance(value, Dict):
        return UNKNOWN if is_parsed(value) else value
    if depth > _MOST_NESTING:
        return UNKNOWN
    table = value.table
    entries = {key: replace(e, value=_dotted(store, e.value, depth + 1)) for key, e in table.entries.items()}
    return DottedDict(store.clock, {CONTENTS: replace(table, entries=entries)})


def _load_dotted(call: Invocation) -> Value:
    source = call.get(0, "file_")
    path = source.path if isinstance(source, FileContent) else source
    read = _read(call, path, "yaml") if isinstance(path, String) else None
    return _dotted(call.machine.store, read or UNKNOWN)


def _wrap_dotted(call: Invocation) -> Value:
    is_plain = len(call.positional) == 1 and isinstance(call[0], Dict) and not call.keywords
    return _dotted(call.machine.store, call[0]) if is_plain else UNKNOWN


def _new_parser(call: Invocation) -> Value:
    if call.positional or call.keywords or call.is_open:
        return UNKNOWN
    return LibraryObject(_PARSER, call.machine.store.new_dict(Table()))


def _read_ini(call: Invocation) -> Value:
    parser, source = call[0], call.get(1, "filenames", "f")
    path = source.path if isinstance(source, FileContent) else (items_of(source) or (source,))[-1]
    read = _read(call, path, "ini") if isinstance(path, String) else None
    if isinstance(parser, LibraryObject):
        sections = read.table.entries if isinstance(read, Dict) else {}
        entries = {name: Entry(e.key, LibraryObject(_SECTION, e.value)) for name, e in sections.items()}
        call.machine.store.mutate(parser.state, Table(entries, is_open=True))
    return UNKNOWN


def _item(call: Invocation, holder: Value, key: Value) -> Value:
    if not isinstance(holder, LibraryObject) or (name := text_of(key)) is None:
        return UNKNOWN
    name = name.lower() if holder.of_class is _SECTION else name
    return containers.item_of(call.machine.store, holder.state, String(name))


def _option(call: Invocation) -> Value:
    """`get` and its relatives, of a parser or of one of its sections."""
    value = _item(call, call[0], call[1])
    value = _item(call, value, call[2]) if isinstance(value, LibraryObject) else value
    if call.name == "get":
        return UNKNOWN if call.keywords.keys() - {"fallback"} else value
    if call.name == "getboolean":
        return flag(ConfigParser.BOOLEAN_STATES.get((text_of(value) or "").lower()))
    kind = {"getint": int, "getfloat": float}[call.name]
    try:
        return number(kind(text_of(value) or ""))
    except ValueError:
        return Number(kind)


_GETTERS: dict[str, Handler] = {
    **dict.fromkeys(("get", "getint", "getfloat", "getboolean"), _option),
    "__getitem__": lambda call: _item(call, call[0], call[1]),
}
_SECTION = LibraryClass("a section of settings", _GETTERS)
_PARSER = LibraryClass("a parser of settings", {**_GETTERS, "read": _read_ini, "read_file": _read_ini})
_LOADERS: dict[Format, tuple[str, ...]] = {
    "json": ("json.load", "json.loads", "ujson.load", "ujson.loads", "orjson.loads"),
    "yaml": ("yaml.safe_load", "yaml.load", "yaml.full_load", "yaml.unsafe_load"),
    "toml": tuple(
        f"{module}.{name}" for module in ("tomllib", "tomli", "toml") for name in ("load", "loads")
    ),
}
FUNCTIONS: dict[str, Handler] = {
    **{name: partial(_load, kind) for kind, names in _LOADERS.items() for name in names},
    "omegaconf.OmegaConf.load": _load_dotted,
    **dict.fromkeys(("omegaconf.OmegaConf.create", "easydict.EasyDict", "box.Box"), _wrap_dotted),
    "configparser.ConfigParser": _new_parser,
}
