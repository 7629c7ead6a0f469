"""`torch.onnx.export`: the names and axes that it is given, and the model that they describe."""

import posixpath
import re

from lsp_server.callers.array_types import ArrayType
from lsp_server.callers.exports import DynamicAxes, Export, sketch_of
from lsp_server.callers.python.array_values import Array
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.parsing.outlines import identifiers
from lsp_server.callers.python.parsing.tree import field, span_of
from lsp_server.callers.python.values import (
    NONE,
    UNKNOWN,
    Dict,
    Function,
    Instance,
    Value,
    integer_of,
    items_of,
    present,
    text_of,
)

_NAME = re.compile(r"\w+")
_MOST_POSITIONAL = 6
"""Older releases took the names by position after these."""
_Axes = tuple[int, ...] | None


def _names(call: Invocation, keyword: str) -> tuple[str, ...] | None:
    given = call.option(None, keyword)
    items = () if given is None else items_of(given)
    names = [name for item in items or () if (name := text_of(item)) is not None]
    return tuple(names) if items is not None and len(names) == len(items) else None


def _examples(call: Invocation) -> tuple[Value, ...] | None:
    """The example of each input. None unless each is one tensor, or unknown."""
    given = call.get(1, "args")
    items = (given,) if isinstance(given, Array) else items_of(given)
    is_flat = items is not None and all(item is UNKNOWN or isinstance(item, Array) for item in items)
    return items if is_flat and call.option(None, "kwargs") is None else None


def _forward(model: Value | None) -> Function | None:
    if not isinstance(model, Instance) or not model.of_class or model.is_lost or "forward" in model.slots:
        return None
    scopes = (kin.scope.slots for kin in model.of_class.lineage)
    forward = next((slots["forward"] for slots in scopes if "forward" in slots), None)
    if (
        not isinstance(forward, Function)
        or forward.is_opaque
        or any(stars for _, stars in forward.parameters)
    ):
        return None
    return forward


def _parameters(forward: Function | None) -> tuple[str, ...] | None:
    return tuple(name for name, _ in forward.parameters[1:]) if forward else None


def _ignores_an_input(forward: Function | None, count: int) -> bool:
    """Exporters differ in whether they keep an input that nothing reads."""
    if forward is None:
        return False
    source, node = forward.place
    read = {source[name] for name in identifiers(source, _NAME, *span_of(field(node, "body")))}
    return not read.issuperset((_parameters(forward) or ())[:count])


def _entries(value: Value | None) -> dict[str | float, Value] | None:
    if not isinstance(value, Dict) or value.table.is_open:
        return None
    return {key: present(entry.value) for key, entry in value.table.entries.items()}


def _axes(value: Value, is_shape: bool) -> _Axes:
    """A dict has axes for keys. A list holds axes in `dynamic_axes`, and dims in `dynamic_shapes`."""
    if value is NONE:
        return ()
    if (entries := _entries(value)) is not None:
        axes = [key if isinstance(key, int) else None for key in entries]
    elif (items := items_of(value)) is not None:
        axes = (
            [at for at, item in enumerate(items) if item is not NONE]
            if is_shape
            else [*map(integer_of, items)]
        )
    else:
        return None
    return None if None in axes else tuple(axis for axis in axes if axis is not None)


def _rank(example: Value | None) -> int | None:
    return len(example.shape) if isinstance(example, Array) and example.shape is not None else None


def _dynamic_axes(call: Invocation, option: str, examples: dict[str, Value]) -> tuple[DynamicAxes, ...]:
    value, made = call.option(None, option), []
    for name, entry in value.table.entries.items() if isinstance(value, Dict) else ():
        # A number is what the exporter itself may call a tensor that was given no name.
        if isinstance(name, str) and not name.isdecimal() and entry.is_certain:
            literal = entry.key.place if isinstance(entry.key, String) else None
            place = entry.key_place or call.keywords[option].place
            axes = _axes(present(entry.value), option == "dynamic_shapes")
            made.append(
                DynamicAxes(
                    name, place.location, literal and literal.location, axes, _rank(examples.get(name))
                )
            )
    return tuple(made)


def _axes_of_inputs(call: Invocation, export: Export, keys: tuple[str, ...], count: int) -> list[_Axes]:
    """The dynamic axes of each input. `keys` are what the option calls the inputs."""
    value, is_shape = call.option(None, export.option), export.option == "dynamic_shapes"
    if value is None:
        return [()] * count
    if is_shape and len(items := items_of(value) or ()) == count:
        return [_axes(present(item), is_shape) for item in items]
    # After a slip in the option, what it was meant to say is not known.
    if (entries := _entries(value)) is None or export.strays or len(keys) < count:
        return [None] * count
    return [_axes(entries.get(key, NONE), is_shape) for key in keys[:count]]


def _exported_type(example: Value, axes: _Axes) -> ArrayType:
    if not isinstance(example, Array):
        return ArrayType()
    if example.shape is None:
        return ArrayType(example.dtype)
    is_known = axes is not None and all(0 <= axis < len(example.shape) for axis in axes)
    sizes = (size if is_known and at not in (axes or ()) else None for at, size in enumerate(example.shape))
    return ArrayType(example.dtype, tuple(size if isinstance(size, int) else None for size in sizes))


def _export(call: Invocation) -> Value:
    machine, path = call.machine, call.get(2, "f")
    machine.budget.note_contact()
    inputs, outputs, examples = _names(call, "input_names"), _names(call, "output_names"), _examples(call)
    if len(call.positional) > _MOST_POSITIONAL or (
        examples is not None and len(examples) != len(inputs or ())
    ):
        inputs = None
    forward = _forward(call.get(0, "model"))
    file_name = posixpath.basename(path.text) if isinstance(path, String) else ""
    if call.option(None, "dynamic_shapes") is None or call.is_open:
        option, keys, noun = "dynamic_axes", inputs, "input_names and output_names"
        names = (*inputs, *outputs) if inputs and outputs is not None else None
    else:
        option, keys, noun = "dynamic_shapes", _parameters(forward), "the parameters of forward"
        names = keys
    entries = _dynamic_axes(call, option, dict(zip(keys or (), examples or (), strict=False)))
    export, sketch = Export(file_name, option, entries, names, noun), None
    machine.trace.exports.append(export._replace(entries=()) if machine.is_muted else export)
    is_described = not call.is_open and (examples is not None or call.get(1, "args") is UNKNOWN)
    if inputs and is_described and not _ignores_an_input(forward, len(inputs)):
        axes = _axes_of_inputs(call, export, keys or (), len(inputs))
        types = map(_exported_type, examples or [UNKNOWN] * len(inputs), axes)
        sketch = sketch_of(dict(zip(inputs, types, strict=True)), outputs or ())
    if isinstance(path, String):
        machine.linker.note_export(path.text, sketch, is_certain=not machine.route.guards)
    if sketch is None:
        machine.trace.written.add(file_name)
    return UNKNOWN


FUNCTIONS: dict[str, Handler] = dict.fromkeys(("torch.onnx.export", "torch.onnx.utils.export"), _export)
