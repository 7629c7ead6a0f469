"""An input declares an axis dynamic, but the graph works at only one size of it.

Tracing exporters turn Python integers into constants, so a `Reshape`, a `Concat` or a mask keeps the size of
the example input. The model passes its test at that size and fails at any other.

```onnx
net (float[batch, 2, 3] x) => (float[1, 6] y) <int64[2] flat = {1, 6}>
{
  y = Reshape (x, flat)    # warning: baked-size "batch is 1"
}
```

Export again with the size read from the tensor, as in `x.view(x.shape[0], -1)`. In a `Reshape`, 0 copies an
axis of the input.

```onnx
net (float[batch, 2, 3] x) => (float[batch, 6] y) <int64[2] flat = {0, 6}>
{
  y = Reshape (x, flat)
}
```

If one size is all that you need, declare that size on the input.

Each dim is reported once, at the node that fixes it, or at an `If` whose branches both fix it. A mask counts
although it also broadcasts against size 1.

It is only an info for the channels of a convolution, for the heads of an attention cache, and when a few
neighbouring sizes work, as with a fixed feature map behind a stride. A longest sequence or a multiple of 32
is no finding: hover and `onnx-lsp shapes` show the condition.
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.rule import Rule
from lsp_server.shapes.faults import BAKED_SIZE

RULE = Rule(RulePage(BAKED_SIZE, Severity.WARNING, __doc__))
