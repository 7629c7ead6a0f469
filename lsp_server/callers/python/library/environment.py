"""Environment variables. Each is taken to be as in a `.env` file that the code loads, or its default."""

from pathlib import Path

from lsp_server.callers.linking import HOLE, Trust
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.strings import trusted
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import UNKNOWN, Value, text_of

_SLOT = "variable "


def _above(machine: Machine, name: str) -> tuple[Path, ...]:
    root, folders = machine.trace.host.root, machine.frame.source.text.path.parents
    return tuple(folder / name for folder in folders if folder.is_relative_to(root))


def in_file(machine: Machine, path: Value | None) -> dict[str, Value]:
    """Without a path, the nearest `.env` above the running code counts."""
    if path is None:
        paths = _above(machine, ".env")
    else:
        paths = machine.linker.candidates(text) if (text := text_of(path)) else ()
    file = next(filter(machine.trace.host.size_of, paths), None)
    data = machine.trace.data(file, "env") if file else None
    return {
        name: String(text, trust=Trust.DEFAULT) if "$" not in text and HOLE not in text else UNKNOWN
        for name, text in (data.items() if isinstance(data, dict) else ())
    }


def loaded(machine: Machine) -> dict[str, Value]:
    slots = machine.libraries.slots
    return {slot.removeprefix(_SLOT): value for slot, value in slots.items() if slot.startswith(_SLOT)}


def variable(machine: Machine, key: Value, default: Value | None = None) -> Value:
    name, changed = text_of(key), machine.linker.changed_variables
    value = machine.libraries.slots.get(f"{_SLOT}{name}", default)
    if not isinstance(value, String) or name in changed:
        return UNKNOWN
    return trusted(machine.store, value, Trust.ASSUMED if "" in changed else Trust.DEFAULT)


def _load(call: Invocation) -> Value:
    machine, path = call.machine, call.option(0, "dotenv_path")
    if path is None and call.option(1, "stream"):
        return UNKNOWN
    for name, value in in_file(machine, path).items():
        if call.get(3, "override") or _SLOT + name not in machine.libraries.slots:
            machine.store.write(machine.libraries, _SLOT + name, value)
    return UNKNOWN


def _find(call: Invocation) -> Value:
    name = text_of(call.get(0, "filename") or String(".env"))
    found = name and next(filter(call.machine.trace.host.read, _above(call.machine, name)), None)
    return String(found.as_posix()) if found else UNKNOWN


def _set(call: Invocation) -> Value:
    call.machine.linker.changed_variables.add(text_of(call[0]) or "")
    return UNKNOWN


FUNCTIONS: dict[str, Handler] = {
    **dict.fromkeys(
        ("os.getenv", "os.environ.get"), lambda call: variable(call.machine, call[0], call.get(1, "default"))
    ),
    **dict.fromkeys(("os.environ.setdefault", "os.environ.update", "os.putenv"), _set),
    "dotenv.load_dotenv": _load,
    "dotenv.find_dotenv": _find,
}
