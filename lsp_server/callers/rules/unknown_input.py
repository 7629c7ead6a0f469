"""The feed has a key that is not an input of the model.

onnxruntime refuses both a misspelt name and an extra one, such as the `token_type_ids` that a tokenizer
returns for a model that was exported without them.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
session.run(None, {"pixel": np.ones((1, 3), np.float32)})  # error: unknown-input
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import closest, listed, quote
from lsp_server.callers.python import edits
from lsp_server.callers.python.events import Run, Trace
from lsp_server.callers.python.values import NONE, Entry, Maybe, PortInfo, String
from lsp_server.callers.rules.rule import Offence, Rule


def strangers(run: Run) -> dict[str, tuple[Entry, str | None]]:
    """The keys that are no inputs, each with the missing input that it was probably meant for."""
    entries, signature = run.table.entries if run.table else {}, run.link.signature
    # onnxruntime skips an entry whose value is None before it looks at the name.
    unknown = {
        key: entry
        for key, entry in entries.items()
        if isinstance(key, str) and key not in signature.accepted and entry.is_certain
        if entry.value is not NONE and not isinstance(entry.value, Maybe)
    }
    unfed, found = [name for name in signature.inputs if name not in entries], {}
    for key, entry in unknown.items():
        meant = unfed[0] if len(unfed) == len(unknown) == 1 else closest(key, unfed)
        unfed = [name for name in unfed if name != meant]
        found[key] = entry, meant
    return found


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(Run):
        inputs = listed([quote(name) for name in run.link.signature.inputs]) or "no input"
        for key, (entry, meant) in strangers(run).items():
            advice = f"Did you mean {quote(meant)}?" if meant else f"It takes {inputs}"
            written = entry.key.place if isinstance(entry.key, String) else None
            place = entry.key_place or written or run.place
            message = f"{quote(run.link.path.name)} has no input {quote(key)}. {advice}"
            fix = (
                edits.renamed(trace, written, key, meant) if meant else edits.without_entry(trace, entry, key)
            )
            yield Offence(message, place.location, key, run, (fix,))
        if run.table and (stray := run.table.stray) and isinstance(stray.key, PortInfo):
            message = f"The feed needs the name of {quote(stray.key.port.name)}, not its description"
            fix = edits.wrapped(trace, stray.key_place, "Use its name", "", ".name")
            yield Offence(message, (stray.key_place or run.place).location, stray.key.port.name, run, (fix,))


RULE = Rule(RulePage("unknown-input", Severity.ERROR, __doc__), check)
