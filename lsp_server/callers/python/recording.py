"""Turns the interpreter's values into the plain records that the rules judge."""

from collections import Counter

from lsp_server.base.wording import quote
from lsp_server.callers.call_sites import (
    DtypeOrigin,
    FeedEntries,
    FeedEntry,
    Gap,
    Given,
    Route,
    Runtime,
    SessionRun,
    ValueForm,
    Visit,
)
from lsp_server.callers.linking import ModelLink
from lsp_server.callers.proofs import conflict
from lsp_server.callers.python import values
from lsp_server.callers.python.array_values import Array, Form
from lsp_server.callers.python.census import method_name
from lsp_server.callers.python.library.arrays import as_array
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.library_objects import LibraryClass, LibraryObject
from lsp_server.callers.python.model_values import PortInfo, String
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.callers.python.values import Argument, Dict, List, Value, items_of, present

_ARRAY_FORMS = {
    Form.ARRAY: (ValueForm.ARRAY, "an array"),
    Form.SCALAR: (ValueForm.SCALAR, "a NumPy scalar"),
    Form.TORCH: (ValueForm.FRAMEWORK_TENSOR, "a torch tensor"),
    Form.ORT_VALUE: (ValueForm.RUNTIME_VALUE, "an OrtValue"),
    Form.IMAGE: (ValueForm.IMAGE, "a PIL image"),
}
_MUTED = Gap("the code is ready for it to fail, or gets there only with other settings or models")
_OPERATIONS = {"/": "division", "*": "multiplication", "+": "addition", "-": "subtraction"}


def session_run(
    call: Invocation, link: ModelLink, runtime: Runtime, feed: Argument | None, names: Argument | None
) -> SessionRun:
    mapping, entries, wanted = feed and present(feed.value), FeedEntries({}), []
    if feed and isinstance(mapping, Dict):
        entries = _entries(mapping.table, mapping.display if feed.value is mapping else None)
        entries = _without_placeholders(entries, link, call.machine.route)
    for name in items_of(names and present(names.value)) or ():
        # A name that is spelt out elsewhere may be right for other calls, so the report stays in this one.
        place = name.place if isinstance(name, String) else None
        is_in_call = place and call.place.holds(place)
        wanted.append(_given(name, place if is_in_call or not names else names.place))
    # A half-typed `{"name"}` is a set too, and is better left in peace.
    if feed and isinstance(mapping, List) and mapping.is_set and len(mapping.row.items or ()) < 2:
        feed = Argument(values.UNKNOWN, feed.place)
    fed, asked = feed and _given(*feed, is_fed=True), names and _given(*names)
    return SessionRun(link, call.place.location, call.machine.route, runtime, fed, entries, asked, wanted)


def described(value: Value, place: Place, depth: int = 2) -> Given:
    """A setting, with its items. Each stands where it is written, if that is inside the setting."""
    if value is values.NONE or (isinstance(value, List) and value.is_set):
        return Given(place.location, ValueForm.SCALAR, "None" if value is values.NONE else "a set")
    if isinstance(value, String) and value.place and place.holds(value.place):
        place = value.place
    items = items_of(value) if depth else None
    given = _given(value, place)
    if items is None:
        return given
    return given._replace(items=tuple(described(item, place, depth - 1) for item in items))


def note_visit(call: Invocation, gap: Gap | None) -> None:
    """Notes a call that runs a model, with what keeps it from being checked."""
    machine, route = call.machine, call.machine.route
    gap = gap or (_MUTED if machine.is_muted else None)
    name = method_name(call.place).location
    is_tentative = route.is_supposed or machine.is_muted
    machine.trace.visits[Visit(call.place.location, name, route.calls, is_tentative, gap)] = None


def _given(value: Value, place: Place | None, is_fed: bool = False) -> Given:
    location = place.location if place else None
    match value:
        case Array():
            origin = value.origin
            cause = _origin(origin.place) if origin and origin.dtype == value.dtype else None
            return Given(location, *_ARRAY_FORMS[value.form], value.array_type, cause)
        case String():
            literal = value.place and value.place.location
            return Given(location, ValueForm.STRING, "a string", name=value.known, literal=literal)
        case values.Series(noun=noun):
            return Given(
                location, ValueForm.LIST if isinstance(value, values.Stream) else ValueForm.TUPLE, noun
            )
        case List():
            given = Given(location, ValueForm.LIST, "a set" if value.is_set else "a list")
            return given._replace(type=as_array(value).array_type) if is_fed else given
        case values.Number(kind=kind):
            return Given(location, ValueForm.SCALAR, f"a Python {kind.__name__}")
        case values.ItemRow():
            return Given(location, ValueForm.TUPLE, "a tuple")
        case Dict():
            return Given(location, ValueForm.MAPPING, "a dict")
        case LibraryObject(LibraryClass(name="a pandas table" as noun)):
            return Given(location, ValueForm.TABLE, noun)
        case PortInfo(port=port):
            return Given(location, ValueForm.PORT, name=port.name)
    return Given(location)


def _entries(table: values.Table, display: Place | None) -> FeedEntries:
    # In a comprehension, one expression gives the values of several entries.
    sharers = Counter([entry.place for entry in table.entries.values()])

    def record(entry: values.Entry) -> FeedEntry:
        value, place = entry.value, entry.place
        is_own = place and sharers[place] < 2 and not place.node.type.endswith(("splat", "assignment"))
        is_beside = place and display and display.holds(place) and not isinstance(value, List)
        given = _given(value, place, is_fed=True)
        return FeedEntry(
            _given(entry.key, entry.key_place),
            given,
            # onnxruntime skips an entry whose value is None before it looks at the name.
            entry.is_certain and value is not values.NONE and not isinstance(value, values.Maybe),
            given.location if is_own else None,
            place.code if place and is_beside and place.node.type in ("identifier", "attribute") else None,
        )

    by_name = {key: record(entry) for key, entry in table.entries.items() if isinstance(key, str)}
    stray = record(table.stray) if table.stray else None
    return FeedEntries(by_name, table.is_open, stray, display and display.location)


def _without_placeholders(entries: FeedEntries, link: ModelLink, route: Route) -> FeedEntries:
    """An array that holds next to nothing, and has the wrong shape, only waits to be replaced.

    That counts on one of several paths. An empty one counts too where unseen code may have set a field.
    """
    if not route.assumption and not route.is_supposed:
        return entries
    waiting = {}
    for name, entry in entries.by_name.items():
        shape = entry.value.type.shape
        is_slight = shape and (0 in shape or (route.assumption and set(shape) == {1}))
        if is_slight and (port := link.interface.accepted.get(name)) and conflict(port, entry.value.type):
            waiting[name] = entry._replace(value=Given(entry.value.location))
    return entries._replace(by_name=entries.by_name | waiting) if waiting else entries


def _origin(place: Place) -> DtypeOrigin:
    source, node = place
    if sign := node.child_by_field_name("operator"):
        return DtypeOrigin(place.location, f"the {_OPERATIONS.get(sign.type, 'operation')}", sign.start_byte)
    callee = node.child_by_field_name("function") or node
    name = callee.child_by_field_name("attribute") or callee
    return DtypeOrigin(place.location, f"the call of {quote(source[name])}", name.start_byte)
