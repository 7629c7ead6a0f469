"""Lists, tuples, sets and dicts."""

from collections.abc import Sequence
from dataclasses import replace

from lsp_server.callers.linking import HOLE, Trust
from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.library import arrays
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.strings import trusted
from lsp_server.callers.python.library_objects import LibraryObject
from lsp_server.callers.python.model_values import Session, String
from lsp_server.callers.python.parsing.tree import Place, field
from lsp_server.callers.python.store import Store
from lsp_server.callers.python.values import (
    ABOUT_MODEL,
    CONTENTS,
    INTEGER,
    MOST_ITEMS,
    NONE,
    UNKNOWN,
    Dict,
    DictView,
    Entry,
    HeldContents,
    ItemRow,
    List,
    Number,
    Series,
    Slice,
    Stream,
    Table,
    Value,
    integer_of,
    is_onnx_path,
    items_of,
    key_of,
    number,
    present,
    row_of,
    unknown_from,
)

_MOST_DOUBTFUL_ENTRIES = 16
_MOST_SOURCES = 16


class Queue(List):
    """A deque. It may drop items as it gets others, so their number is not followed."""


def iterated(value: Value) -> ItemRow:
    """What a `for` loop gets out of a value."""
    value = present(value)
    if isinstance(value, Dict):
        return value.table.row("keys")
    if isinstance(value, Stream) and (row := value.row).items:
        # How far the loop gets is not followed.
        value.is_lost = True
        return row
    if isinstance(value, LibraryObject) and value.of_class.element:
        return ItemRow(None, value.of_class.element(value))
    if isinstance(value, Array) and value.known_sizes:
        element, length = arrays.index(value, INTEGER), value.known_sizes[0]
        if length is not None and length <= 8:
            return ItemRow((element,) * length)
        return ItemRow(None, element, is_filled=length is not None)
    return row_of(value) or ItemRow(None, unknown_from(value))


def sources_of(value: Value) -> tuple[HeldContents, ...]:
    """The lists and dicts that iterating over the value reads."""
    if isinstance(value := present(value), Series):
        return sources_of(value.slots[CONTENTS]) if isinstance(value, DictView) else value.sources
    return (HeldContents(value, value.slots[CONTENTS]),) if isinstance(value, List | Dict) else ()


def _lazy(handler: Handler) -> Handler:
    """For what makes an iterator, which will show the later changes to its arguments."""

    def make(call: Invocation) -> Value:
        if isinstance(made := handler(call), Series) and made is not call[0]:
            made.sources = tuple(source for value in call.rest() for source in sources_of(value))[
                :_MOST_SOURCES
            ]
        return made

    return make


def chained(store: Store, first: ItemRow, second: ItemRow) -> ItemRow:
    if first.items is not None and second.items is not None:
        return store.row(first.items + second.items)
    elements = [store.element_of(row) for row in (first, second) if row.items != ()]
    return ItemRow(None, store.join_all(elements))


def with_entry(table: Table, entry: Entry) -> Table:
    key = key_of(entry.key)
    if key is None or len(table.entries) >= MOST_ITEMS:
        is_first = not table.entries and not table.is_open
        element = table.common_with(Table({"": entry}))
        return replace(opened(table), stray=entry if is_first else None, element=element)
    if key in table.entries and not entry.is_certain:
        entry = replace(table.entries[key], value=UNKNOWN)
    return Table(table.entries | {key: entry}, table.is_open)


def opened(table: Table) -> Table:
    """The table after entries that we do not know were put in. Any of them may have replaced a value."""
    return Table({key: replace(entry, value=UNKNOWN) for key, entry in table.entries.items()}, is_open=True)


def updated(table: Table, other: Value) -> Table:
    """The table after `update` with a dict or with pairs."""
    other = present(other)
    if isinstance(other, Dict):
        entries = list(other.table.entries.values())
        table = opened(table) if other.table.is_open else table
    elif (items := items_of(other)) is not None:
        pairs = [items_of(item) or () for item in items]
        entries = [Entry(*pair[:2]) if len(pair) == 2 else Entry(UNKNOWN, UNKNOWN) for pair in pairs]
    else:
        return opened(table)
    known = {key: entry for entry in entries if entry.is_certain and (key := key_of(entry.key)) is not None}
    if entries and len(known) == len(entries) and len(table.entries) + len(known) <= MOST_ITEMS:
        return Table(table.entries | known, table.is_open)
    if len(entries) > _MOST_DOUBTFUL_ENTRIES:
        return opened(table)
    for entry in entries:
        table = with_entry(table, entry)
    return table


def updated_by_call(table: Table, call: Invocation, start: int) -> Table:
    for other in call.rest(start):
        table = updated(table, other)
    for name, (value, place) in call.keywords.items():
        keyword = place.node.parent
        is_written = keyword is not None and keyword.type == "keyword_argument"
        key_place = Place(place.source, field(keyword, "name")) if keyword and is_written else None
        table = with_entry(table, Entry(String(name, key_place), value, True, place, key_place))
    return opened(table) if call.is_open else table


def item_of(store: Store, container: Value, key: Value) -> Value:
    if isinstance(container, Dict):
        known = key_of(key)
        if known is not None and known in container.table.entries:
            return container.table.entries[known].value
        if known is None and not container.table.is_open:
            values = [entry.value for entry in container.table.entries.values()]
            return ABOUT_MODEL if key is ABOUT_MODEL else _any_of(store, values)
        return container.table.element
    if (row := row_of(container)) is None:
        if isinstance(container, String) and isinstance(key, Slice):
            return _substring(container, key)
        return unknown_from(container)
    if isinstance(key, Slice):
        bounds = arrays.python_slice(key)
        items = row.items[bounds] if row.items is not None and bounds else None
        row = ItemRow(None, store.element_of(row)) if items is None else ItemRow(items)
        if isinstance(container, Series):
            return store.new_series(row, Series)
        return store.new_list(row) if isinstance(container, List) else row
    at = integer_of(key)
    if row.items is None or at is None:
        return _any_of(store, row.items or (row.element,))
    return row.items[at] if -len(row.items) <= at < len(row.items) else UNKNOWN


def _substring(string: String, key: Slice) -> Value:
    bounds = arrays.python_slice(key)
    return String(string.text[bounds], trust=string.trust) if bounds and HOLE not in string.text else UNKNOWN


def _any_of(store: Store, values: Sequence[Value]) -> Value:
    """What an unknown key takes. Unlike a branch, it may never take some of the models."""
    # Joining the ids of a vocabulary one by one would cost a step each.
    kinds = {each.kind if isinstance(each, Number) else None for each in values}
    if kinds == {int} and values[0] != values[-1]:
        return Number(int)
    value = store.join_all(values)
    if len(values) > 1 and isinstance(value, Session) and value.link and len(value.link.candidates) > 1:
        return value._replace(link=value.link.trusted(Trust.DEFAULT))
    is_choice = len(values) > 1 and isinstance(value, String) and store.alternatives(value)
    return trusted(store, value, Trust.DEFAULT) if is_choice and isinstance(value, String) else value


def set_item(store: Store, container: List | Dict, entry: Entry) -> None:
    if isinstance(container, Dict):
        store.mutate(container, with_entry(container.table_to_extend, entry))
        return
    items, at = list(container.row.items or ()), integer_of(entry.key)
    if at is not None and -len(items) <= at < len(items):
        items[at] = entry.value
        store.mutate(container, ItemRow(tuple(items)))
    else:
        store.mutate(container, ItemRow())


def remove_item(store: Store, container: List | Dict, key: Value) -> None:
    if isinstance(container, List):
        store.mutate(container, ItemRow(None, store.element_of(container.row)))
        return
    table, known = container.table, key_of(key)
    if known is None:
        store.mutate(container, Table(is_open=True))
    else:
        entries = {other: entry for other, entry in table.entries.items() if other != known}
        store.mutate(container, Table(entries, table.is_open))


def append(store: Store, target: List, value: Value) -> None:
    extend(store, target, ItemRow((value,)))


def extend(store: Store, target: List, more: ItemRow) -> None:
    row = chained(store, target.row_to_extend, more)
    store.mutate(target, ItemRow(None, store.element_of(row)) if isinstance(target, Queue) else row)


def call_list_method(call: Invocation, target: List) -> Value:
    store = call.machine.store
    match call.name:
        case "append" | "appendleft" | "add":
            append(store, target, call.rest()[-1])
        case "extend":
            extend(store, target, iterated(call[1]))
        case "clear":
            store.mutate(target, ItemRow(()))
        case "copy" if not target.is_set:
            return store.new_list(target.row)
        case "insert" if (items := target.row.items) is not None and (at := integer_of(call[1])) is not None:
            store.mutate(target, store.row((*items[:at], call[2], *items[at:])))
        case "pop" | "popleft":
            item = item_of(store, target, call.get(1) or INTEGER)
            remove_item(store, target, UNKNOWN)
            return item
        case "index" | "count":
            return INTEGER
        case _:
            store.mutate(target, ItemRow())
    return UNKNOWN


def call_dict_method(call: Invocation, target: Dict) -> Value:
    store, table = call.machine.store, target.table
    match call.name:
        case "keys" | "values" | "items":
            view = DictView(store.clock, {CONTENTS: target})
            view.part = call.name
            return view
        case "copy":
            return copy_of(store, target, table)
        case "update":
            store.mutate(target, updated_by_call(table, call, 1))
        case "get" | "pop" | "setdefault":
            return _look_up(call, target)
        case _:
            store.mutate(target, Table(is_open=True))
    return UNKNOWN


def copy_of(store: Store, original: Dict, table: Table) -> Dict:
    """It is of the same class, which may have the keys as its attributes."""
    return type(original)(store.clock, {CONTENTS: table})


def _holds_models(table: Table) -> bool:
    return any(is_onnx_path(e.value) or isinstance(e.value, Session) for e in table.entries.values())


def _look_up(call: Invocation, target: Dict) -> Value:
    store, table, key = call.machine.store, target.table, key_of(call[1])
    default = call.get(2) or NONE
    is_of_numbers = isinstance(table.common_with(table), Number) and isinstance(default, Number)
    is_telling = call.name == "get" and call[1] is not ABOUT_MODEL and (is_of_numbers or _holds_models(table))
    if is_telling and (key is None or (key not in table.entries and table.is_open)):
        result = store.join(item_of(store, target, call[1]), default)
    elif key is None or (key not in table.entries and table.is_open):
        result = unknown_from(call[1])
    elif entry := table.entries.get(key):
        result = entry.value if entry.is_certain else store.join(entry.value, default)
    else:
        result = default
    if call.name == "pop":
        remove_item(store, target, call[1])
    elif call.name == "setdefault":
        set_item(store, target, Entry(call[1], result))
    return result


def _dict(call: Invocation) -> Value:
    return call.machine.store.new_dict(updated_by_call(Table(), call, 0), call.place)


def _from_keys(call: Invocation) -> Value:
    keys, value = iterated(call[0]).items, call.get(1) or NONE
    pairs = UNKNOWN if keys is None else ItemRow(tuple(ItemRow((key, value)) for key in keys))
    return call.machine.store.new_dict(updated(Table(), pairs))


def _sequence(call: Invocation) -> Value:
    store = call.machine.store
    row = iterated(call[0]) if call.positional or call.is_open else ItemRow(())
    if call.name == "sorted" or (isinstance(call[0], List) and call[0].is_set):
        row = ItemRow(None, store.element_of(row))
    if call.name == "reversed":
        return store.new_series(ItemRow(row.items and row.items[::-1], row.element))
    if call.name == "tuple":
        return row
    return store.new_list(row, is_set=call.name in ("set", "frozenset"))


def _queue(call: Invocation) -> Value:
    queue = Queue(call.machine.store.clock, {CONTENTS: ItemRow(())})
    if (given := call.get(0, "iterable")) and (row := iterated(given)).items != ():
        extend(call.machine.store, queue, row)
    return queue


def _zip(call: Invocation) -> Value:
    store, rows = call.machine.store, [iterated(value) for value in call.rest()]
    if call.is_open:
        return UNKNOWN
    if any(row.items is None for row in rows):
        is_filled = all(row.items or row.is_filled for row in rows)
        element = ItemRow(tuple(map(store.element_of, rows)))
        return store.new_series(ItemRow(None, element, is_filled=is_filled))
    tuples = zip(*(row.items or () for row in rows), strict=False)
    return store.new_series(ItemRow(tuple(map(ItemRow, tuples))))


def _enumerate(call: Invocation) -> Value:
    store = call.machine.store
    row, start = iterated(call[0]), integer_of(call.get(1, "start") or number(0))
    if row.items is None or start is None:
        pair = ItemRow((INTEGER, store.element_of(row)))
        return store.new_series(ItemRow(None, pair, is_filled=row.is_filled))
    pairs = (ItemRow((number(at), item)) for at, item in enumerate(row.items, start))
    return store.new_series(ItemRow(tuple(pairs)))


def _progress_bar(call: Invocation) -> Value:
    if isinstance(call[0], Series):
        return call[0]
    return call.machine.store.new_series(iterated(call[0]), Series)


def _next(call: Invocation) -> Value:
    """We do not follow how far an iterator has got, except for one that is made on the spot."""
    items, argument = items_of(call[0]), call.argument(0)
    is_fresh = argument is not None and argument.place.node.type in ("call", "generator_expression")
    if isinstance(iterator := call[0], List) and items:
        remove_item(call.machine.store, iterator, UNKNOWN)
    if items is None and (row := row_of(call[0])) and len(call.positional) == 1:
        return row.element
    return items[0] if items and is_fresh else unknown_from(*(items or ()))


FUNCTIONS: dict[str, Handler] = {
    **dict.fromkeys(("builtins.dict", "collections.OrderedDict"), _dict),
    **{f"builtins.{name}": _sequence for name in ("list", "tuple", "set", "frozenset", "sorted")},
    "builtins.reversed": _lazy(_sequence),
    **dict.fromkeys(("tqdm.tqdm", "tqdm.auto.tqdm"), _lazy(_progress_bar)),
    "builtins.iter": _lazy(lambda call: call.machine.store.new_series(iterated(call[0]))),
    "builtins.dict.fromkeys": _from_keys,
    "collections.deque": _queue,
    "builtins.zip": _lazy(_zip),
    "builtins.enumerate": _lazy(_enumerate),
    "builtins.next": _next,
}
