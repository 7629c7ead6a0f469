"""argparse. We follow the run in which the user gives no option that has a default."""

from dataclasses import replace

from lsp_server.callers.linking import Trust
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.library.containers import iterated
from lsp_server.callers.python.library.strings import trusted
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import (
    NONE,
    UNKNOWN,
    External,
    Instance,
    ItemRow,
    Number,
    Options,
    Value,
    is_onnx_path,
    items_of,
    text_of,
)

_PATH_TYPES = (None, External("builtins.str"), External("pathlib.Path"))


def _documented(call: Invocation, parser: Options, flags: list[str]) -> Value:
    """The models that documented commands give to an option of the script."""
    machine, kind = call.machine, call.get(None, "type")
    if kind not in _PATH_TYPES or call.get(None, "action", "nargs") or not machine.trace.host.model_paths():
        return UNKNOWN
    commands = machine.modules.commands_for(call.place.source.text)
    pairs = [(flag, String(text)) for command in commands for flag, text in command.items()]
    given = {path.text for flag, path in pairs if flag in flags and is_onnx_path(path)}
    texts = [*map(machine.linker.documented, sorted(given))]
    others = {flag for flag, text in pairs if not is_onnx_path(text)}
    if not texts or not all(flag.startswith("--") for flag in others):
        return UNKNOWN
    # The defaults of what the commands set along with the model may be for another one.
    for flag in sorted(others):
        machine.store.write(parser, flag[2:].replace("-", "_"), UNKNOWN)
    # If one is missing, the code may be meant for that one.
    paths = [String(text, None, Trust.ASSUMED, kind == External("pathlib.Path")) for text in texts if text]
    return machine.store.join_all(paths) if len(paths) == len(texts) else UNKNOWN


def _default(call: Invocation) -> Value:
    default, kind, store = call.option(None, "default"), call.get(None, "type"), call.machine.store
    choices = iterated(call.get(None, "choices") or UNKNOWN).items or ()
    are_names = len(choices) > 1 and all(isinstance(choice, String) for choice in choices)
    is_plain = kind in (None, External("builtins.str")) and not call.get(None, "action", "nargs")
    if are_names and is_plain and isinstance(chosen := store.join_all(choices), String):
        return trusted(store, chosen, Trust.DEFAULT)
    # A flag, or an option without a default, is there to be given.
    if default is None or call.get(None, "action") or call.get(None, "required"):
        return UNKNOWN
    if not isinstance(default, String):
        return UNKNOWN if isinstance(default, Number) and default.kind is bool else default
    if not default.text or kind not in _PATH_TYPES:
        return UNKNOWN
    is_path = default.is_path or kind == External("pathlib.Path")
    # One of several choices says as little about the run as a flag does, though it may still name a model.
    trust = Trust.ASSUMED if call.get(None, "choices") else Trust.DEFAULT
    return store.mapped(default, lambda each: replace(each, trust=max(each.trust, trust), is_path=is_path))


def _add_argument(call: Invocation) -> Value:
    parser, flags = call[0], [text_of(value) or "" for value in call.rest(1)]
    flag = next((flag for flag in flags if flag.startswith("--")), flags[0] if flags else "")
    name = text_of(call.get(None, "dest")) or flag.lstrip("-").replace("-", "_")
    if isinstance(parser, Options) and name:
        is_needed = not flag.startswith("-") and not call.get(None, "nargs")
        is_unknown = is_needed or name in parser.slots
        value = UNKNOWN if is_unknown else _default(call)
        if value is UNKNOWN and not is_unknown and flag.startswith("-") and all(flags):
            value = _documented(call, parser, flags)
        call.machine.store.write(parser, name, value)
    return UNKNOWN


def _set_defaults(call: Invocation) -> Value:
    if isinstance(parser := call[0], Options):
        for name in call.keywords:
            call.machine.store.write(parser, name, UNKNOWN)
    return NONE


def _parse(call: Invocation) -> Value:
    parser, given = call[0], call.option(1, "args")
    if not isinstance(parser, Options) or parser.is_lost or (given and items_of(given) != ()):
        return UNKNOWN
    namespace = Instance(call.machine.store.clock, dict(parser.slots))
    return namespace if call.name == "parse_args" else ItemRow((namespace, UNKNOWN))


def _namespace(call: Invocation) -> Value:
    return Instance(
        call.machine.store.clock, {name: argument.value for name, argument in call.keywords.items()}
    )


METHODS: dict[str, Handler] = {
    "add_argument": _add_argument,
    "set_defaults": _set_defaults,
    **dict.fromkeys(("parse_args", "parse_known_args"), _parse),
    **dict.fromkeys(
        ("add_argument_group", "add_mutually_exclusive_group", "add_subparsers", "add_parser"),
        lambda call: call[0],
    ),
}
FUNCTIONS: dict[str, Handler] = {
    "argparse.ArgumentParser": lambda call: Options(call.machine.store.clock),
    **dict.fromkeys(("argparse.Namespace", "types.SimpleNamespace"), _namespace),
}
