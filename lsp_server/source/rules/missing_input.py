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
from lsp_server.source import edits
from lsp_server.source.events import Run, Trace
from lsp_server.source.rules.rule import Offence, Rule
from lsp_server.source.rules.unknown_input import strangers
from lsp_server.source.signature import Port
from lsp_server.source.values import Array, Dict, List


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Run):
        if run.feed and (missing := _missing(run)):
            names = listed(
                [f"{quote(port.name)} {port}" if port.is_tensor else quote(port.name) for port in missing]
            )
            message = f"{quote(run.link.path.name)} needs {names}, which the feed lacks"
            yield Offence(
                message, run.feed.place.location, missing[0].name, run, (_fix(trace, run, missing),)
            )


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
    """Takes each dynamic size from an input in the same display that shares it."""
    sizes: dict[int | str | None, str] = {}
    for other, entry in run.fed():
        place, array = entry.place, entry.value if isinstance(entry.value, Array) else None
        is_beside = place and feed.display and feed.display.span.touches(place.span.start)
        if (
            place
            and is_beside
            and place.node.type in ("identifier", "attribute")
            and not isinstance(entry.value, List)
        ):
            if other.dims == port.dims:
                return f"{place.code}.shape"
            sizes |= {dim: f"{place.code}.shape[{axis}]" for axis, dim in enumerate(other.dims or ()) if dim}
        elif array and array.shape:
            sizes |= {
                dim: str(size)
                for dim, size in zip(other.dims or (), array.shape, strict=False)
                if dim and size
            }
    codes = [str(dim) if isinstance(dim, int) else sizes.get(dim, "1") for dim in port.dims or ()]
    return f"({', '.join(codes)}{',' * (len(codes) == 1)})"


RULE = Rule(RulePage("missing-input", Severity.ERROR, __doc__), check)
