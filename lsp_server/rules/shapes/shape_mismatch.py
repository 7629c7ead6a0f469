"""A node is given shapes, axes or indices that its operator cannot work with.

The message shows both sides of the conflict, and its links lead to where each side got its size. Nodes that
read the faulty node's outputs stay quiet, so there is one diagnostic where the fault starts.

```onnx
net (float[batch, 3] x) => (float[batch, 1] y) <float[2, 1] w = {1, 2}>
{
  h = Relu (x)
  y = MatMul (h, w)    # error: shape-mismatch "3 is not 2"
}
```

Mend the side that is wrong. Here the weight needs a row for each of the three features.

```onnx
net (float[batch, 3] x) => (float[batch, 1] y) <float[3, 1] w = {1, 2, 3}>
{
  h = Relu (x)
  y = MatMul (h, w)
}
```

It is an error only when every run fails, bar runs on empty tensors. It is a warning when:

- the node lies in a branch that may never be taken, and onnxruntime does not notice the fault on loading
- the failure rests on an assumption, which the message names: that axes of one name have one size, or that no
  caller overrides an initializer which is also an input
- only some releases of onnxruntime refuse the node, or only the specification does.
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.rule import Rule
from lsp_server.shapes.faults import SHAPE_MISMATCH

RULE = Rule(RulePage(SHAPE_MISMATCH, Severity.ERROR, __doc__))
