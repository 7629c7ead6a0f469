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

from lsp_server.base.diagnostics import Fix, RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.callers.python import edits
from lsp_server.callers.python.events import Run, Trace
from lsp_server.callers.python.signature import Port
from lsp_server.callers.python.values import Array, Dict, Entry, List
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.rules.unknown_input import strangers
from lsp_server.callers.rules.wrong_input_shape import conflict


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Run):
        if run.feed and (missing := _missing(run)):
            names = [f"{quote(port.name)} {port}" if port.is_tensor else quote(port.name) for port in missing]
            message = f"{quote(run.link.path.name)} needs {listed(names)}, which the feed lacks"
            fix = _fix(trace, run, missing)
            yield Offence(message, run.feed.place.location, missing[0].name, run, (fix,))


def _missing(run: Run) -> list[Port]:
    if run.table is None or run.table.is_open:
        return []
    present = {*run.table.entries, *(meant for _, meant in strangers(run).values())}
    missing = [
        port for port in run.link.signature.inputs.values() if port.is_required and port.name not in present
    ]
    if run.kind != "binding":
        return missing
    # Only `run` insists on an input that no node reads.
    return [port for port in missing if run.link.model.main.values[port.name].uses]


def _fix(trace: Trace, run: Run, missing: list[Port]) -> Fix | None:
    feed = run.feed.value if run.feed else None
    if not isinstance(feed, Dict) or not all(port.is_tensor and port.dims is not None for port in missing):
        return None
    numpy, imports = edits.numpy_name(trace)
    entries = [(port.name, edits.placeholder(port, numpy, _shape_code(run, feed, port))) for port in missing]
    title = f"Add {listed([quote(port.name) for port in missing], 3)} to the feed"
    return edits.with_imports(edits.with_entries(trace, feed.display, title, entries), imports)


def _shape_code(run: Run, feed: Dict, port: Port) -> str:
    """Takes each dynamic size from an input that shares it."""
    sizes: dict[int | str | None, str] = {}
    for other, entry in _well_shaped(run):
        variable, known = _variable_in_display(feed, entry), run.arrays.get(other.name, Array()).known_sizes
        if variable and other.dims == port.dims:
            return f"{variable}.shape"
        for axis, dim in enumerate(other.dims or ()):
            if dim and variable:
                sizes[dim] = f"{variable}.shape[{axis}]"
            elif dim and axis < len(known) and known[axis] is not None:
                sizes[dim] = str(known[axis])
    codes = [str(dim) if isinstance(dim, int) else sizes.get(dim, "1") for dim in port.dims or ()]
    return f"({', '.join(codes)}{',' * (len(codes) == 1)})"


def _well_shaped(run: Run) -> Iterator[tuple[Port, Entry]]:
    """The entries whose sizes can be copied, even from under a misspelt key."""
    ports = run.link.signature.inputs
    misspelt = [(ports[meant], entry) for entry, meant in strangers(run).values() if meant in ports]
    for port, entry in (*run.fed(), *misspelt):
        array = run.arrays.get(port.name, entry.value)
        if not isinstance(array, Array) or conflict(port, array) is None:
            yield port, entry


def _variable_in_display(feed: Dict, entry: Entry) -> str | None:
    """The array's name, if a new entry beside it can use that name too."""
    place = entry.place
    if not place or not feed.display or not feed.display.holds(place):
        return None
    is_variable = place.node.type in ("identifier", "attribute")
    return place.code if is_variable and not isinstance(entry.value, List) else None


RULE = Rule(RulePage("missing-input", Severity.ERROR, __doc__), check)
