"""The feed lacks an input that the model needs.

An input that has an initializer, or whose type is optional, may be left out. A key that is added under a
condition counts as present.

```onnx
net (float[batch, seq] x, float[batch, seq] mask) => (float[batch, seq] y) { y = Mul (x, mask) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
x = np.ones((1, 8), np.float32)
session.run(None, {"x": x})  # error: missing-input
```

The quick fix adds arrays of the right dtype and shape. Put real values in them.
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.callers.array_types import ArrayType
from lsp_server.callers.call_sites import SessionRun, Trace
from lsp_server.callers.remedies import NewEntry, Remedy, SizeOf
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.rules.unknown_input import strangers
from lsp_server.callers.rules.wrong_input_shape import conflict
from lsp_server.model.interface import Port


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        if run.feed and (missing := _missing(run)):
            names = [f"{quote(port.name)} {port}" if port.is_tensor else quote(port.name) for port in missing]
            message = f"{quote(run.link.path.name)} needs {listed(names)}, which the feed lacks"
            location = run.feed.location or run.location
            yield Offence(message, location, missing[0].name, run, _add(run, missing))


def _missing(run: SessionRun) -> list[Port]:
    if run.entries.is_open:
        return []
    present = {*run.entries.by_name, *(meant for _, meant in strangers(run).values())}
    ports, values = run.link.interface.inputs.values(), run.link.model.main.values
    missing = [port for port in ports if port.is_required and port.name not in present]
    return [port for port in missing if run.runtime.needs_unread_inputs or values[port.name].uses]


def _add(run: SessionRun, missing: list[Port]) -> Remedy | None:
    if any(port.dims is None for port in missing):
        return None
    title = f"Add {listed([quote(port.name) for port in missing], 3)} to the feed"
    return Remedy(title, run.entries.display, [_entry(run, port) for port in missing], is_safe=False)


def _entry(run: SessionRun, port: Port) -> NewEntry:
    """Takes each dynamic size from an input that shares it."""
    sizes: dict[int | str | None, int | SizeOf] = {}
    for other, variable in _well_shaped(run):
        known = run.arrays.get(other.name, ArrayType()).known_sizes
        if variable and other.dims == port.dims:
            return NewEntry(port, variable)
        for axis, dim in enumerate(other.dims or ()):
            if dim and variable:
                sizes[dim] = SizeOf(variable, axis)
            elif dim and axis < len(known) and (size := known[axis]) is not None:
                sizes[dim] = size
    shape = (dim if isinstance(dim, int) else sizes.get(dim, 1) for dim in port.dims or ())
    return NewEntry(port, tuple(shape))


def _well_shaped(run: SessionRun) -> list[tuple[Port, str | None]]:
    """The inputs whose sizes can be copied, even from under a misspelt key, with their variables."""
    ports = run.link.interface.inputs
    misspelt = [(ports[meant], entry) for entry, meant in strangers(run).values() if meant in ports]
    return [(port, e.variable) for port, e in (*run.fed(), *misspelt) if not conflict(port, e.value.type)]


RULE = Rule(RulePage("missing-input", Severity.ERROR, __doc__), check)
