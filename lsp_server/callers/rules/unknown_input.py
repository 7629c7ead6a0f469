"""The feed has a key that is not an input of the model.

onnxruntime refuses both a misspelt name and an extra one, such as the `token_type_ids` that a tokenizer
returns for a model that was exported without them. So does onnxruntime-web. onnxruntime-node ignores an extra
key, so there only a misspelt one is reported. An index past the end of `get_inputs()` is reported too.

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
from lsp_server.base.wording import listed, plural, quote
from lsp_server.callers.call_sites import ResultUse, SessionRun, ValueForm
from lsp_server.callers.remedies import Remedy, respelling
from lsp_server.callers.rules.feed_keys import adding, strangers
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    right = [entry.key for run in trace.of_kind(SessionRun) for _, entry in run.fed()]
    for run in trace.of_kind(SessionRun):
        for name, ((key, *_), meant) in strangers(run).items():
            if run.runtime.ignores_extra_keys and (meant is None or run.entries.is_open):
                continue
            inputs = listed([*map(quote, run.link.interface.inputs)]) or "no input"
            advice = f"Did you mean {quote(meant)}?" if meant else f"It takes {inputs}"
            message = f"{run.label} has no input {quote(name)}. {advice}"
            # The entry must stay if another model that this code runs needs it.
            own = None if any(other.location == key.location for other in right) else key.location
            remedies = [Remedy(f"Remove {quote(name)} from the feed", own, "remove", is_safe=False)]
            if meant and run.runtime.is_declarative:
                remedies = [respelling(key, meant, right)]
            elif meant:
                addition = adding(run, [run.link.interface.inputs[meant]])
                remedies = [
                    respelling(key._replace(name=name), meant, right),
                    *remedies,
                    *filter(None, [addition]),
                ]
            location = key.location or key.literal or run.location
            yield Offence(message, location, name, run, remedies[0], alternatives=tuple(remedies[1:]))
        if run.entries.stray and (key := run.entries.stray.key).form is ValueForm.PORT and key.name:
            message = f"The feed needs the name of {quote(key.name)}, not its description"
            remedy = Remedy("Use its name", key.location, "take_name")
            yield Offence(message, key.location or run.location, key.name, run, remedy)
    for use in trace.of_kind(ResultUse):
        if use.getter == "get_inputs" and (fault := use.miscount):
            names = listed([*map(quote, use.outputs)])
            message = f"get_inputs() returns {plural(len(use.outputs), 'input')} ({names}), but {fault}"
            yield Offence(message, use.location, use.outputs[0], use)


RULE = Rule(RulePage("unknown-input", Severity.ERROR, __doc__), check)
