"""The methods of onnxruntime's sessions and I/O bindings, and of OpenCV's networks."""

from lsp_server.callers.call_sites import PICK, Gap, PointerUse, Runtime, SessionRun, ValueForm
from lsp_server.callers.feed_sizes import FeedSizes, sizes_fed_to
from lsp_server.callers.linking import ModelLink
from lsp_server.callers.python.array_values import Array, Form
from lsp_server.callers.python.census import looks_like_a_run
from lsp_server.callers.python.library import containers, dtypes, loading, pointers
from lsp_server.callers.python.library.arrays import as_array
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.reshaping import natural, sizes_of
from lsp_server.callers.python.library.results import results
from lsp_server.callers.python.model_values import DynamicDim, PortInfo, Session, String
from lsp_server.callers.python.recording import note_visit, session_run
from lsp_server.callers.python.store import Store
from lsp_server.callers.python.values import (
    ABOUT_MODEL,
    NONE,
    UNKNOWN,
    Argument,
    Binding,
    Dict,
    Entry,
    ItemRow,
    List,
    Table,
    Value,
    items_of,
    number,
    present,
    text_of,
)

RUNS = frozenset({"run", "run_with_ort_values", "run_async"})
_STARTS_A_MODEL = RUNS | {"run_with_iobinding"}
METHOD_NAMES = _STARTS_A_MODEL | {"get_inputs", "get_outputs", "io_binding"}
_TYPE_NAMES = {"float32": "float", "float64": "double"}
_ACCEPTED = frozenset({ValueForm.ARRAY, ValueForm.RUNTIME_VALUE, ValueForm.LIST})
_REFUSED = frozenset(ValueForm) - _ACCEPTED - {ValueForm.PORT}
_BEYOND_NUMPY = ("bfloat", "float8", "float6", "float4", "int4", "uint4", "int2", "uint2")
_PLAIN = Runtime(_ACCEPTED, frozenset({ValueForm.LIST}), _REFUSED, "a NumPy array", _BEYOND_NUMPY)
_WRAPPED = _PLAIN._replace(
    refused=_REFUSED | {ValueForm.ARRAY}, wrapper_noun="an OrtValue in run_with_ort_values"
)
_BOUND = _PLAIN._replace(needs_unread_inputs=False)
_UNKNOWN_SESSION = Gap("it is not known where its session is made", PICK)
_UNKNOWN_MODEL = Gap("it is not known which model its session loads", PICK)
_OPENCV = Gap("OpenCV converts inputs by rules of its own")


def call_on_unknown(call: Invocation) -> Value | None:
    """A method of something unknown, which its name and its arguments may show to be a session."""
    is_run = call.name in _STARTS_A_MODEL and looks_like_a_run(call.place)
    if not is_run and not _may_be_of_a_session(call):
        return None
    if link := loading.chosen_link(call.machine, call.place, allows_general=True):
        session = Session(link)
        call.machine.marks.add_value(call.place.source, call.positional[0].place.span, session)
        return call_session_method(call, session)
    if is_run:
        call_session_method(call, Session(None, gap=_UNKNOWN_SESSION))
    return None


def _may_be_of_a_session(call: Invocation) -> bool:
    if call.name != "run":
        return call.name in METHOD_NAMES
    if call.keywords.keys() - {"output_names", "input_feed", "run_options"}:
        return False
    names, feed = call.get(1, "output_names"), call.get(2, "input_feed")
    return feed is not None and (names is NONE or (isinstance(feed, Dict) and not isinstance(names, String)))


def _note_visit(call: Invocation, session: Session) -> None:
    if session.is_opencv:
        # A network that we found no ONNX file for may well be in another format.
        if session.link and call.name == "forward":
            note_visit(call, _OPENCV)
    elif call.name in _STARTS_A_MODEL:
        note_visit(call, None if session.link else session.gap or _UNKNOWN_MODEL)
        if not session.link or session.link.assumption:
            call.machine.marks.add_unlinked(call.place.location)


def call_session_method(call: Invocation, session: Session) -> Value:
    session = loading.suggested_by_feed(call, session) if call.name in RUNS else session
    store, link = call.machine.store, session.link
    _note_visit(call, session)
    if link is None:
        return UNKNOWN
    if session.is_opencv:
        return _call_network_method(call, link)
    match call.name:
        case name if name in RUNS:
            return _run(call, link)
        case "get_inputs" | "get_outputs":
            is_input = call.name == "get_inputs"
            ports = link.interface.inputs if is_input else link.interface.outputs
            infos = [PortInfo(link, port, is_input) for port in ports.values()]
            return store.new_list(store.row(infos)) if not link.is_sketch else ABOUT_MODEL
        case "io_binding":
            return Binding(link, store.new_dict(Table()), store.new_dict(Table()))
        case "run_with_iobinding":
            binding = call.get(1, "iobinding")
            inputs = binding.inputs if isinstance(binding, Binding) else UNKNOWN
            _record(call, link, _BOUND, Argument(inputs, call.place), None)
            return NONE
    return UNKNOWN if "provider" in call.name else ABOUT_MODEL


def _record(
    call: Invocation, link: ModelLink, runtime: Runtime, feed: Argument | None, names: Argument | None
) -> SessionRun:
    machine, run = call.machine, session_run(call, link, runtime, feed, names)
    machine.record(run)
    mapping, wanted = feed and present(feed.value), items_of(names and present(names.value)) or ()
    table = mapping.table if isinstance(mapping, Dict) else Table()
    if feed and runtime is not _BOUND:
        machine.marks.add_feed(feed.place, link)
        machine.marks.add_feed(mapping.display if isinstance(mapping, Dict) else None, link)
    for name in wanted:
        if isinstance(name, String):
            machine.marks.add_name(name.place, link, name.text)
    for key, entry in table.entries.items():
        if isinstance(entry.key, String) and entry.key.place != entry.key_place:
            machine.marks.add_name(entry.key.place, link, entry.key.text)
        machine.marks.add_name(entry.key_place, link, str(key))
    return run


def _run(call: Invocation, link: ModelLink) -> Value:
    names, feed = call.argument(1, "output_names"), call.argument(2, "input_feed", "input_dict_ort_values")
    has_ort_values = call.name == "run_with_ort_values"
    run = _record(call, link, _WRAPPED if has_ort_values else _PLAIN, feed, names)
    if names is None or call.name == "run_async" or link.is_sketch:
        return UNKNOWN
    is_all = names.value is NONE or items_of(names.value) == ()
    wanted = [text_of(name) or "" for name in items_of(present(names.value)) or ()]
    asked = list(link.interface.outputs) if is_all else wanted
    is_set = isinstance(names.value, List) and names.value.is_set
    if not asked or is_set or not set(asked) <= link.interface.outputs.keys():
        return UNKNOWN
    form = Form.ORT_VALUE if has_ort_values else Form.ARRAY
    return results(call.machine, call.place, link, asked, sizes_fed_to(run), form)


def _call_network_method(call: Invocation, link: ModelLink) -> Value:
    """OpenCV converts dtypes and reshapes by rules of its own, so its networks give hover alone."""
    name = call.get(2, "name") if call.name == "setInput" else call.get(1, "outputName")
    if isinstance(name, String):
        call.machine.marks.add_name(name.place, link, name.text)
    outputs = list(link.interface.outputs) if name is None else [text_of(name) or ""]
    if call.name != "forward" or len(outputs) != 1 or outputs[0] not in link.interface.outputs:
        return UNKNOWN
    made = results(call.machine, call.place, link, outputs, FeedSizes(), Form.ARRAY).outputs
    return Array(output=made[0] if made else None)


def call_binding_method(call: Invocation, binding: Binding) -> Value:
    store, link = call.machine.store, binding.link
    name = call.argument(1, "name")
    if call.name.startswith("bind_") and name:
        _bind(call, binding, name)
    elif call.name.startswith("clear_binding"):
        store.mutate(binding.inputs if call.name.endswith("inputs") else binding.outputs, Table())
    elif call.name in ("copy_outputs_to_cpu", "get_outputs"):
        names = [text_of(key) or "" for key in containers.iterated(binding.outputs).items or ()]
        if names and set(names) <= link.interface.outputs.keys():
            form = Form.ORT_VALUE if call.name == "get_outputs" else Form.ARRAY
            return results(call.machine, call.place, link, names, FeedSizes(), form)
    return UNKNOWN


def _bind(call: Invocation, binding: Binding, name: Argument) -> None:
    store, link = call.machine.store, binding.link
    pointed = pointers.array_at(call.get(6, "buffer_ptr"))
    if pointed and call.name == "bind_input" and (bound := text_of(name.value)):
        # Code that gives other sizes than the array's may be describing the memory as it is.
        sizes = natural(sizes_of(call, call.get(5, "shape")))
        is_strided = pointed.is_strided and (sizes is None or pointed.shape in (None, sizes))
        call.machine.record(PointerUse(link, call.place.location, call.machine.route, bound, is_strided))
    if call.name.endswith("output"):
        containers.set_item(store, binding.outputs, Entry(name.value, UNKNOWN))
        _record(call, link, _BOUND, None, Argument(ItemRow((name.value,)), name.place))
        return
    array = call.argument(2, "arr_on_cpu", "ortvalue")
    entry = Entry(name.value, array.value if array else UNKNOWN, True, array and array.place, name.place)
    if call.name == "bind_input":
        buffer = Array(
            dtypes.dtype_of(call.get(4, "element_type")), natural(sizes_of(call, call.get(5, "shape")))
        )
        entry = Entry(name.value, buffer.formed(Form.ORT_VALUE), True, call.place, name.place)
    containers.set_item(store, binding.inputs, entry)
    # The name and the array are judged here too, since the run may lie in code that we cannot follow.
    alone = containers.with_entry(Table(is_open=True), entry)
    _record(call, link, _BOUND, Argument(store.new_dict(alone), call.place), None)


def port_attribute(store: Store, info: PortInfo, name: str) -> Value:
    link, port, is_input = info
    if name == "name":
        return String(port.name)
    if name == "type" and port.is_tensor and port.dtype:
        return String(f"tensor({_TYPE_NAMES.get(port.dtype, port.dtype)})")
    if name != "shape" or not port.dims:
        return ABOUT_MODEL
    # For an output, onnxruntime fills in the sizes that it can infer.
    sizes = [number(dim) if isinstance(dim, int) else ABOUT_MODEL for dim in port.dims]
    for axis, dim in enumerate(port.dims):
        if is_input and not isinstance(dim, int):
            sizes[axis] = DynamicDim(link, port, axis, dim)
    return store.new_list(ItemRow(tuple(sizes)))


def _ort_value(call: Invocation) -> Value:
    return as_array(call.get(0, "numpy_obj")).formed(Form.ORT_VALUE)


def _shape_of_ort_value(call: Invocation) -> Value:
    value = call[0]
    if not isinstance(value, Array) or value.shape is None:
        return UNKNOWN
    return call.machine.store.new_list(ItemRow(tuple(map(number, value.shape))))


def _empty_ort_value(call: Invocation) -> Value:
    shape = natural(sizes_of(call, call.get(0, "shape")))
    return Array(dtypes.dtype_of(call.get(1, "element_type")), shape, form=Form.ORT_VALUE)


ORT_VALUE_METHODS: dict[str, Handler] = {
    "shape": _shape_of_ort_value,
    "numpy": lambda call: value.formed(Form.ARRAY) if isinstance(value := call[0], Array) else UNKNOWN,
}
FUNCTIONS: dict[str, Handler] = {
    "onnxruntime.OrtValue.ortvalue_from_numpy": _ort_value,
    "onnxruntime.OrtValue.ortvalue_from_shape_and_type": _empty_ort_value,
}
