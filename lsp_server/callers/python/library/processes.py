"""Pools of processes, and whatever else pickles what it is given."""

from collections.abc import Iterable, Iterator

from lsp_server.callers.call_sites import Transfer
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.model_values import Session
from lsp_server.callers.python.values import (
    NONE,
    Argument,
    Dict,
    Instance,
    ItemRow,
    List,
    Method,
    Partial,
    Value,
    text_of,
)

PICKLERS = frozenset({"pickle.dump", "pickle.dumps", "joblib.dump", "copy.deepcopy"})
STARTERS = frozenset({"multiprocessing.Process", "torch.multiprocessing.Process"})
_START_METHOD = "start method"
_HANDS_OUT_WORK = frozenset(
    {
        "map",
        "map_async",
        "imap",
        "imap_unordered",
        "starmap",
        "starmap_async",
        "apply",
        "apply_async",
        "submit",
    }
)
_STAYS_HERE = ("callback", "error_callback")
_PICKLING_HOOKS = frozenset({"__getstate__", "__reduce__", "__reduce_ex__", "__deepcopy__"})
_MOST_DEPTH = 4
_POOL = LibraryObject(LibraryClass("a pool of processes", {"__enter__": lambda call: call[0]}))
"""It pickles each task, however its workers were started."""
_CONTEXT = LibraryClass("a context of multiprocessing", {"Pool": lambda _: _POOL})
_SPAWNER, _FORKER = LibraryObject(_CONTEXT, "spawn"), LibraryObject(_CONTEXT)
"""A spawned process gets its arguments by pickling. A forked one inherits them."""


def note_work(call: Invocation) -> None:
    if call.name not in _HANDS_OUT_WORK and call.name not in ("run_in_executor", "Process", "Pool"):
        return
    receiver, keywords = call[0], [given for name, given in call.keywords.items() if name not in _STAYS_HERE]
    if receiver == _POOL and call.name in _HANDS_OUT_WORK:
        note_pickling(
            call,
            "a pool of processes",
            [*call.positional[1 : None if call.name == "submit" else 3], *keywords],
        )
    elif call.name == "run_in_executor" and call[1] == _POOL:
        note_pickling(call, "a pool of processes", call.positional[2:])
    elif receiver == _SPAWNER and call.name in ("Process", "Pool"):
        note_pickling(call, "a spawned process", [*call.positional[1:], *keywords])


def note_start(call: Invocation) -> None:
    if call.machine.libraries.slots.get(_START_METHOD) == _SPAWNER:
        note_pickling(call, "a spawned process", [*call.positional, *call.keywords.values()])


def note_pickling(call: Invocation, taker: str, arguments: Iterable[Argument]) -> None:
    # The memo of `deepcopy` may stand in for the session.
    if call.name == "deepcopy" and call.option(1, "memo"):
        return
    for value, place in () if call.machine.is_muted else arguments:
        if (attributes := next(_ways_to_a_session(call, value), None)) is not None:
            call.machine.trace.transfers.append(Transfer(place.location, taker, attributes))


def _ways_to_a_session(call: Invocation, value: Value, depth: int = 0) -> Iterator[tuple[str, ...]]:
    """The attributes that lead from a value to each session that pickling it would meet."""
    call.machine.budget.spend()
    if isinstance(value, Session) and not value.is_opencv:
        yield ()
    for name, inner in _pickled_with(value) if depth < _MOST_DEPTH else ():
        for way in _ways_to_a_session(call, inner, depth + 1):
            yield (name, *way) if name else way


def _pickled_with(value: Value) -> list[tuple[str | None, Value]]:
    match value:
        case ItemRow() as row:
            return [(None, item) for item in row.items or (row.element,)]
        case List():
            return _pickled_with(value.row)
        case Dict():
            return [(None, entry.value) for entry in value.table.entries.values() if entry.is_certain]
        case Method():
            return [(None, value.receiver)]
        case Partial():
            return [(None, value.callee), *((None, given.value) for _, given in value.arguments)]
        case Instance(of_class=own) if not value.is_lost:
            has_hook = own and any(_PICKLING_HOOKS & kin.scope.slots.keys() for kin in own.lineage)
            return [] if has_hook else [*value.slots.items()]
    return []


def _context(call: Invocation) -> Value:
    return _SPAWNER if text_of(call.get(0, "method")) in ("spawn", "forkserver") else _FORKER


def _set_start_method(call: Invocation) -> Value:
    # A choice under a condition, such as one on the platform, leaves the method open.
    is_sure = not call.machine.route.guards
    call.machine.store.write(call.machine.libraries, _START_METHOD, _context(call) if is_sure else _FORKER)
    return NONE


_POOLS = (
    *("multiprocessing.Pool", "multiprocessing.pool.Pool", "torch.multiprocessing.Pool"),
    *("concurrent.futures.ProcessPoolExecutor", "concurrent.futures.process.ProcessPoolExecutor"),
)
FUNCTIONS: dict[str, Handler] = {
    **dict.fromkeys(_POOLS, lambda _: _POOL),
    **dict.fromkeys(("multiprocessing.get_context", "torch.multiprocessing.get_context"), _context),
    "multiprocessing.set_start_method": _set_start_method,
    "torch.multiprocessing.set_start_method": _set_start_method,
}
