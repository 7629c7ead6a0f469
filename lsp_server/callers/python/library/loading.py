"""The calls that read a model file: onnxruntime's sessions, `onnx.load` and OpenCV's networks."""

from typing import Literal

from lsp_server.base.text import Location
from lsp_server.callers.call_sites import Load
from lsp_server.callers.linking import ModelLink, Trust
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import FileContent, Session, String
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.callers.python.values import UNKNOWN, Loaded, Value

SESSION_CLASSES = (
    "onnxruntime.InferenceSession",
    "onnxruntime.capi.onnxruntime_inference_collection.InferenceSession",
)


def chosen_link(machine: Machine, place: Place, allows_general: bool) -> ModelLink | None:
    """The model that a comment names for this call, or for one of the calls that led to it."""
    calls = (place.location, *reversed(machine.route.calls))
    choices = [(machine.trace.pragmas[text].choice_at(span.start), text) for text, span in calls if span]
    choices += [(machine.source.pragmas.general_choice, machine.trace.text)] if allows_general else []
    for choice, text in choices:
        if choice:
            return machine.linker.link(machine.linker.resolve_choice(choice.path, text.path))
    return None


def _path_in(value: Value | None) -> String | None:
    if isinstance(value, FileContent) or (isinstance(value, Loaded) and not value.is_lost):
        return value.path
    return value if isinstance(value, String) else None


def _own_location(call: Invocation, path: String | None = None) -> Location | None:
    """Where the analysed file names the model, or else where it sets off the load."""
    machine = call.machine
    named = [path.place.location] if path and path.place else []
    locations = (*named, call.place.location, *reversed(machine.route.calls))
    return next((location for location in locations if location.text is machine.trace.text), None)


def _load(call: Invocation, given: Value | None, kind: Literal["session", "reading"]) -> ModelLink | None:
    machine, path = call.machine, _path_in(given)
    if link := chosen_link(machine, call.place, allows_general=False):
        return link
    if path is not None:
        resolution = machine.linker.resolve(path.text)
        link = machine.linker.link(resolution, path.trust)
        if location := _own_location(call, path):
            is_certain = path.trust <= Trust.PASSED and not machine.is_muted
            machine.trace.loads.append(Load(location, resolution, kind, is_certain))
    if link and link.is_firm:
        return link
    if chosen := chosen_link(machine, call.place, allows_general=True):
        return chosen
    if kind == "session" and (location := _own_location(call)):
        machine.marks.add_unlinked(location)
    return link


def _session(call: Invocation) -> Value:
    link = _load(call, call.get(0, "path_or_bytes"), "session")
    if link:
        call.machine.budget.note_contact()
    return Session(link)


def _network(call: Invocation) -> Value:
    return Session(_load(call, call.get(0, "onnxFile", "model"), "session"), is_opencv=True)


def _model(call: Invocation) -> Value:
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
