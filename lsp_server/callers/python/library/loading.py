"""The calls that read a model file: onnxruntime's sessions, `onnx.load` and OpenCV's networks."""

import posixpath
import re
from pathlib import Path
from typing import Literal

from lsp_server.base.text import Location
from lsp_server.base.wording import quote
from lsp_server.callers.call_sites import PICK, Gap, Load
from lsp_server.callers.evidence import Evidence
from lsp_server.callers.linking import HOLE, MOST_CANDIDATES, ModelLink, Resolution, Trust, is_foreign, one_of
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import FileContent, Session, String
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.callers.python.values import UNKNOWN, Dict, Loaded, Value, is_onnx_path, items_of
from lsp_server.model.reading import is_model_path

SESSION_CLASSES = (
    "onnxruntime.InferenceSession",
    "onnxruntime.capi.onnxruntime_inference_collection.InferenceSession",
)
_FETCHES = re.compile(r"download|fetch|resolve|locate|(?:get|find)\w*_(?:file|path)|cached_(?:file|path)")
_NO_PATH = Gap("the path of its model is not known", PICK)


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


def _load(call: Invocation, given: Value | None, kind: Literal["session", "reading"]) -> Session:
    machine, path = call.machine, _path_in(given)
    if link := chosen_link(machine, call.place, allows_general=False):
        return Session(link)
    session = Session(None, gap=_NO_PATH) if path is None else _load_path(call, path, kind)
    if session.link and session.link.evidence in (None, Evidence.EXPORT):
        return session
    if chosen := chosen_link(machine, call.place, allows_general=True):
        return Session(chosen)
    if kind == "session" and session.gap is _NO_PATH and not _may_make_its_model(call):
        named = machine.linker.resolve_names(machine.modules.models_named_for(call.place.source.text))
        session = session._replace(link=machine.linker.link(named, Trust.PASSED))
    if kind == "session" and (location := _own_location(call)):
        machine.marks.add_unlinked(location)
    return session


def _may_make_its_model(call: Invocation) -> bool:
    machine, code = call.machine, call.place.source.text.content
    return machine.linker.may_edit_models or bool(machine.trace.exports) or "SerializeToString" in code


def _load_path(call: Invocation, path: String, kind: Literal["session", "reading"]) -> Session:
    machine, linker = call.machine, call.machine.linker
    options = machine.store.alternatives(path)
    # Code that picks among formats sends each to its own runtime.
    options = tuple(option for option in options if not _is_of_another_format(option)) or (path,)
    resolutions = [linker.resolve(option.text) for option in options]
    for option, resolution in zip(options, resolutions, strict=True):
        if location := _own_location(call, option):
            is_certain = option.trust <= Trust.PASSED and not machine.is_muted and len(options) == 1
            # A broken model that is only one of several may never get a session.
            use = kind if len(options) == 1 else "reading"
            machine.trace.loads.append(Load(location, resolution, use, is_certain))
    names = {posixpath.basename(option.text) for option in options}
    sketch = linker.sketch(path.text)
    if sketch and names.isdisjoint(machine.trace.written):
        return Session(sketch)
    resolution, trust = one_of(resolutions), max(option.trust for option in options)
    if any(map(machine.trace.makes, names)):
        resolution = resolution._replace(evidence=Evidence.STALE)
    if link := linker.link(resolution, trust):
        # The export is written over, but the last run shows that this leaves its inputs as they are.
        return Session(sketch if sketch and _has_inputs_of(link, sketch) else link)
    is_named = bool(resolution.paths) or (trust <= Trust.PASSED and HOLE not in "".join(names))
    return Session(None, gap=_gap(resolution, max(names)), is_named=is_named)


def _is_of_another_format(path: String) -> bool:
    file = Path(path.text)
    return bool(file.suffix) and HOLE not in file.suffix and not is_model_path(file) and file.suffix != ".ort"


def _has_inputs_of(link: ModelLink, sketch: ModelLink) -> bool:
    found, exported = link.interface.inputs, sketch.interface.inputs
    return found.keys() == exported.keys() and all(
        port.dtype == found[name].dtype for name, port in exported.items()
    )


def fetched_path(call: Invocation) -> Value | None:
    """Unknown code that is asked for a model file most likely returns some path to a file of that name."""
    if not _FETCHES.search(call.name):
        return None
    named = [value for value in call.values() if is_onnx_path(value)]
    if len({posixpath.basename(path.text) for path in named}) != 1:
        return None
    return String(f"{HOLE}/{posixpath.basename(named[0].text)}", named[0].place, Trust.ASSUMED)


def _gap(resolution: Resolution, name: str) -> Gap:
    if is_foreign(Path(name)):
        return Gap(f"{quote(name.replace(HOLE, '*'))} is not in ONNX's format", PICK)
    if len(resolution.paths) > MOST_CANDIDATES:
        return Gap(f"its model may be any of {len(resolution.paths):,} files", PICK)
    if resolution.paths:
        return Gap(f"{quote(resolution.paths[0].name)} could not be read as a model")
    if HOLE in name or not name:
        return _NO_PATH
    return Gap(f"its model {quote(name)} is not in the project", PICK)


def suggested_by_feed(call: Invocation, session: Session) -> Session:
    """Links a session of an unknown model to those models that its feed suits."""
    feed, machine = call.get(2, "input_feed", "input_dict_ort_values"), call.machine
    is_linked = session.link and session.link.evidence is not Evidence.MENTION
    if is_linked or session.is_named or session.is_opencv or not isinstance(feed, Dict):
        return session
    entries = feed.table.entries
    keys = [key for key, entry in entries.items() if isinstance(key, str) and entry.is_certain]
    # A key that was read from the assumed model is no evidence for it.
    if session.link and not all(isinstance(e.key, String) and e.key.place for e in entries.values()):
        return session
    # Nor is an output's name that was read from it.
    asked = items_of(call.get(1, "output_names")) or ()
    outputs = [name.text for name in asked if isinstance(name, String) and name.known and name.place]
    resolution = machine.linker.resolve_keys(keys, feed.table.is_open or len(keys) < len(entries), outputs)
    return session._replace(link=machine.linker.link(resolution) or session.link)


def _session(call: Invocation) -> Value:
    session = _load(call, call.get(0, "path_or_bytes"), "session")
    if session.link:
        call.machine.budget.note_contact()
    return session


def _network(call: Invocation) -> Value:
    network = _load(call, call.get(0, "onnxFile", "model"), "session")._replace(is_opencv=True)
    # OpenCV reads many formats.
    return (
        network._replace(link=None) if network.link and network.link.evidence is Evidence.MENTION else network
    )


def _model(call: Invocation) -> Value:
    given = call.get(0, "f", "s")
    link = _load(call, given, "reading").link
    call.machine.linker.may_edit_models = True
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
