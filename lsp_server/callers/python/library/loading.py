"""The calls that read a model file: onnxruntime's sessions, `onnx.load` and OpenCV's networks."""

from typing import Literal

from lsp_server.callers.python.events import Load
from lsp_server.callers.python.library.call import Call, Handler
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.callers.python.signature import Link
from lsp_server.callers.python.values import UNKNOWN, FileContent, Loaded, Session, String, Trust, Value

SESSION_CLASSES = (
    "onnxruntime.InferenceSession",
    "onnxruntime.capi.onnxruntime_inference_collection.InferenceSession",
)


def chosen_link(machine: Machine, place: Place, allows_general: bool) -> Link | None:
    """The model that a comment names for this call, or for one of the calls that led to it."""
    for source, node in (place, *reversed(machine.context.calls)):
        if choice := source.pragmas.choice_at(node.start_byte):
            return machine.linker.link(machine.linker.resolve_choice(choice.path, source.text.path))
    source = machine.trace.source
    if allows_general and (choice := source.pragmas.general_choice):
        return machine.linker.link(machine.linker.resolve_choice(choice.path, source.text.path))
    return None


def _path_in(value: Value | None) -> String | None:
    if isinstance(value, FileContent) or (isinstance(value, Loaded) and not value.is_lost):
        return value.path
    return value if isinstance(value, String) else None


def _own_place(call: Call, path: String | None = None) -> Place | None:
    """Where the analysed file names the model, or else where it sets off the load."""
    machine = call.machine
    places = (path.place if path else None, call.place, *reversed(machine.context.calls))
    return next((place for place in places if place and place.source is machine.trace.source), None)


def _load(call: Call, given: Value | None, kind: Literal["session", "reading"]) -> Link | None:
    machine, path = call.machine, _path_in(given)
    if link := chosen_link(machine, call.place, allows_general=False):
        return link
    if path is not None:
        resolution = machine.linker.resolve(path.text)
        link = machine.linker.link(resolution, path.trust)
        if place := _own_place(call, path):
            is_certain = path.trust <= Trust.PASSED and not machine.is_muted
            machine.trace.loads.append(Load(place.location, path.text, resolution, kind, is_certain))
    if link and link.is_firm:
        return link
    if chosen := chosen_link(machine, call.place, allows_general=True):
        return chosen
    if kind == "session" and (place := _own_place(call)):
        machine.marks.add_unlinked(place)
    return link


def _session(call: Call) -> Value:
    link = _load(call, call.get(0, "path_or_bytes"), "session")
    if link:
        call.machine.budget.note_contact()
    return Session(link)


def _network(call: Call) -> Value:
    return Session(_load(call, call.get(0, "onnxFile", "model"), "session"), is_opencv=True)


def _model(call: Call) -> Value:
    given = call.get(0, "f", "s")
    link = _load(call, given, "reading")
    path = String(link.path.as_posix(), trust=link.trust) if link and link.is_firm else _path_in(given)
    if path is None:
        return UNKNOWN
    loaded = Loaded(call.machine.store.clock)
    loaded.path, loaded.link = path, link
    return loaded


FUNCTIONS: dict[str, Handler] = {
    **dict.fromkeys(SESSION_CLASSES, _session),
    **dict.fromkeys(("cv2.dnn.readNetFromONNX", "cv2.dnn.readNet"), _network),
    **dict.fromkeys(
        ("onnx.load", "onnx.load_model", "onnx.load_from_string", "onnx.load_model_from_string"), _model
    ),
    **dict.fromkeys(("onnx.checker.check_model", "onnx.helper.printable_graph"), lambda _: UNKNOWN),
    **dict.fromkeys(
        ("io.BytesIO", "builtins.bytes"),
        lambda call: call[0] if isinstance(call[0], FileContent) else UNKNOWN,
    ),
}
