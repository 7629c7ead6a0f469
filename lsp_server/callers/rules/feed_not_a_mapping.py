"""The feed is not a mapping from the names of inputs to arrays.

Unlike other runtimes, onnxruntime takes neither a bare array nor a list of arrays.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
session.run(None, [np.ones((1, 3), np.float32)])  # error: feed-not-a-mapping
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote, with_article
from lsp_server.callers.call_sites import SessionRun, ValueForm
from lsp_server.callers.remedies import NameInputs, Remedy
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        is_list = run.feed and run.feed.form in (ValueForm.LIST, ValueForm.TUPLE)
        # Without a known size it may be a data frame, which is a mapping of sorts.
        if run.feed and (is_list or run.feed.type.known_sizes):
            names, location = list(run.link.interface.inputs), run.feed.location or run.location
            keys = listed([*map(quote, names)]) or "no keys"
            found = run.feed.noun if is_list else with_article(run.runtime.tensor_noun)
            message = f"{run.runtime.feed_phrase} with {keys}, but this is {found}"
            is_single = len(names) == 1 and not is_list
            title = "Name the input" if is_single else "Name the inputs"
            remedy = Remedy(title, location, NameInputs(names, is_single), is_safe=len(names) == 1)
            yield Offence(message, location, names[0] if names else "input_feed", run, remedy)


RULE = Rule(RulePage("feed-not-a-mapping", Severity.ERROR, __doc__), check)
