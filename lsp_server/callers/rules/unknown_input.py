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

import re
from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import closest, listed, quote
from lsp_server.callers.call_sites import FeedEntry, SessionRun, Trace, ValueForm
from lsp_server.callers.remedies import Remedy, respelling
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.rules.wrong_input_shape import conflict


def strangers(run: SessionRun) -> dict[str, tuple[FeedEntry, str | None]]:
    """The keys that are no inputs, each with the missing input that it was probably meant for."""
    entries, interface = run.entries.by_name, run.link.interface
    unknown = {
        key: entry for key, entry in entries.items() if key not in interface.accepted and entry.is_certain
    }
    unfed, found = [name for name in interface.inputs if name not in entries], {}
    for key, entry in unknown.items():
        is_sole_pair = len(unfed) == len(unknown) == 1 and _is_made_for(run, entry, unfed[0])
        meant = unfed[0] if is_sole_pair else meant_by(key, unfed)
        unfed = [name for name in unfed if name != meant]
        found[key] = entry, meant
    return found


def _is_made_for(run: SessionRun, entry: FeedEntry, name: str) -> bool:
    """Whether a value can be meant for no other input, whatever its key."""
    inputs, array = run.link.interface.inputs.values(), entry.value.type
    fitting = [port.name for port in inputs if port.dtype == array.dtype and not conflict(port, array)]
    return len(inputs) == 1 or fitting == [name]


def meant_by(name: str, candidates: list[str]) -> str | None:
    """The candidate that a name is a slip for, or a shorter or a longer form of."""
    words = _words(name)
    kin = [other for other in candidates if words <= _words(other) or _words(other) <= words]
    return closest(name, candidates) or (kin[0] if len(kin) == 1 else None)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.lower())) or {name}


def check(trace: Trace) -> Iterator[Offence]:
    right = [entry.key for run in trace.of_kind(SessionRun) for _, entry in run.fed()]
    for run in trace.of_kind(SessionRun):
        inputs = listed([quote(name) for name in run.link.interface.inputs]) or "no input"
        for name, ((key, *_), meant) in strangers(run).items():
            advice = f"Did you mean {quote(meant)}?" if meant else f"It takes {inputs}"
            message = f"{quote(run.link.path.name)} has no input {quote(name)}. {advice}"
            removal = Remedy(f"Remove {quote(name)} from the feed", key.location, "remove", is_safe=False)
            remedy = respelling(key._replace(name=name), meant, right) if meant else removal
            yield Offence(message, key.location or key.literal or run.location, name, run, remedy)
        if run.entries.stray and (key := run.entries.stray.key).form is ValueForm.PORT and key.name:
            message = f"The feed needs the name of {quote(key.name)}, not its description"
            remedy = Remedy("Use its name", key.location, "take_name")
            yield Offence(message, key.location or run.location, key.name, run, remedy)


RULE = Rule(RulePage("unknown-input", Severity.ERROR, __doc__), check)
