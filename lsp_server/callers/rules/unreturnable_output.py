"""A run asks for an output that the runtime cannot return.

In JavaScript every output must be a tensor. A sequence or a map fails the whole run, even if the code never
reads it. Classifiers from skl2onnx end in one. List the other outputs as the second argument of `run`, or
convert the model with `options={"zipmap": False}`.

```onnx
net (float[batch, 2] x) => (float[batch, 2] y, seq(float[batch, 2]) rows) {
  y = Relu (x)
  rows = SequenceConstruct (x)
}
```

```js
const session = await ort.InferenceSession.create("net.onnx");
await session.run({ x: new ort.Tensor("float32", [1, 2], [1, 2]) }); // error: unreturnable-output
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.callers.call_sites import SessionRun
from lsp_server.callers.remedies import AskFor, Remedy
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        if run.runtime.returns_containers:
            continue
        outputs, asked = run.link.interface.outputs, {given.name: given for given in run.wanted}
        tensors = [name for name, port in outputs.items() if port.is_tensor]
        for name, port in outputs.items():
            if port.type.kind not in ("sequence", "map") or (run.names and name not in asked):
                continue
            message = f"Output {quote(name)} is {port}, and this runtime can return only tensors"
            title = f"Ask only for {listed([*map(quote, tensors)], 3)}"
            remedy = Remedy(title, run.location, AskFor(tensors), False) if tensors and not asked else None
            location = asked[name].location if asked else None
            yield Offence(message, location or run.location, name, run, remedy)


RULE = Rule(RulePage("unreturnable-output", Severity.ERROR, __doc__), check)
