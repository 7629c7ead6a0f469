"""A promise is used as if it were the session, the results or the tensor that it promises.

In JavaScript, `InferenceSession.create` and `run` return promises, and so does every `async` function.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```js
const session = await ort.InferenceSession.create("net.onnx");
const results = session.run({ pixels: new ort.Tensor("float32", [1, 2, 3], [1, 3]) });
console.log(results.scores.data); // error: missing-await
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import Related, RulePage, Severity
from lsp_server.callers.remedies import Await, Remedy
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for location, promised, call in trace.early_uses:
        line = trace.line(call.text, call.span.start if call.span else 0)
        message = f"This is only a promise of {promised}: the call on {line} needs an await"
        # Other code may count on the promise, or on not being kept waiting.
        remedy = Remedy("Add await", call, Await(), is_safe=False)
        yield Offence(message, location, "await", None, remedy, (Related(call, "This returns a promise"),))


RULE = Rule(RulePage("missing-await", Severity.ERROR, __doc__), check)
