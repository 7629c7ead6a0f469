"""An export is asked to leave an axis dynamic that it cannot find.

The keys of `dynamic_axes` must be among `input_names` and `output_names`, and those of `dynamic_shapes` among
the parameters of the module's `forward`. Each axis must exist in the example that is given. PyTorch may go on
without the entry, and the model then takes only the example's sizes. When every name has an entry of its own,
a further one is only a hint.

```onnx
net (float[1, 3] pixels) => (float[1, 3] scores) { scores = Softmax (pixels) }
```

```python
import torch

axes = {"pixel": {0: "batch"}}  # warning: wrong-dynamic-axes
module, example = torch.nn.Softmax(1), torch.ones(1, 3)
torch.onnx.export(module, example, "net.onnx", input_names=["pixels"], dynamic_axes=axes)
onnxruntime.InferenceSession("net.onnx").run(None, {"pixels": np.ones((2, 3), np.float32)})
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import closest, listed, quote
from lsp_server.callers.exports import DynamicAxes, Export
from lsp_server.callers.remedies import renaming
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for export in trace.exports:
        yield from (_stray(export, entry) for entry in export.strays)
        for entry in export.entries:
            if entry.rank is not None and (axis := max(entry.axes or (), default=-1)) >= entry.rank:
                message = f"{quote(entry.name)} has no axis {axis}, since its example has rank {entry.rank}"
                yield Offence(message, entry.location, entry.name)


def _stray(export: Export, entry: DynamicAxes) -> Offence:
    names = export.names or ()
    unused = [name for name in names if all(name != other.name for other in export.entries)]
    meant = unused[0] if len(unused) == len(export.strays) == 1 else closest(entry.name, unused)
    advice = f"Did you mean {quote(meant)}?" if meant else f"They are {listed([*map(quote, names)])}"
    message = f"{export.option} names {quote(entry.name)}, which is not among {export.names_noun}. {advice}"
    remedy = renaming(entry.literal, entry.name, meant) if meant else None
    severity = None if unused else Severity.HINT
    return Offence(message, entry.location, entry.name, remedy=remedy, severity=severity)


RULE = Rule(RulePage("wrong-dynamic-axes", Severity.WARNING, __doc__), check)
