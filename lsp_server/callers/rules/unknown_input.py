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
from lsp_server.callers.call_sites import FeedEntry, SessionRun, Trace, ValueForm
from lsp_server.callers.remedies import Remedy, renaming
from lsp_server.callers.rules.rule import Offence, Rule


def strangers(run: SessionRun) -> dict[str, tuple[FeedEntry, str | None]]:
    """The keys that are no inputs, each with the missing input that it was probably meant for."""
    entries, interface = run.entries.by_name, run.link.interface
    unknown = {
        key: entry for key, entry in entries.items() if key not in interface.accepted and entry.is_certain
    }
    unfed, found = [name for name in interface.inputs if name not in entries], {}
    for key, entry in unknown.items():
        meant = unfed[0] if len(unfed) == len(unknown) == 1 else closest(key, unfed)
        unfed = [name for name in unfed if name != meant]
        found[key] = entry, meant
    return found


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        inputs = listed([quote(name) for name in run.link.interface.inputs]) or "no input"
        for name, ((key, *_), meant) in strangers(run).items():
            advice = f"Did you mean {quote(meant)}?" if meant else f"It takes {inputs}"
            message = f"{quote(run.link.path.name)} has no input {quote(name)}. {advice}"
            removal = Remedy(f"Remove {quote(name)} from the feed", key.location, "remove", is_safe=False)
            remedy = renaming(key.literal, name, meant) if meant else removal
            yield Offence(message, key.location or key.literal or run.location, name, run, remedy)
        if run.entries.stray and (key := run.entries.stray.key).form is ValueForm.PORT and key.name:
            message = f"The feed needs the name of {quote(key.name)}, not its description"
            remedy = Remedy("Use its name", key.location, "take_name")
            yield Offence(message, key.location or run.location, key.name, run, remedy)


RULE = Rule(RulePage("unknown-input", Severity.ERROR, __doc__), check)
