"""A node is given an element type that its operator does not take, or two that must be the same and differ.

ONNX never converts types by itself, and a runtime refuses to load such a model. The usual cause is a
conversion to float16 or a quantization that missed a constant.

```onnx
net (float16[batch, 4] x) => (float16[batch, 4] y) <float epsilon = {0.001}>
{
  y = Add (x, epsilon)    # error: dtype-mismatch "float16 is not float32"
}
```

Store the constant in the other type, or cast one side.

```onnx
net (float16[batch, 4] x) => (float16[batch, 4] y) <float epsilon = {0.001}>
{
  small = CastLike (epsilon, x)
  y = Add (x, small)
}
```

The two branches of an `If` must also return the same types, and so must each iteration of a `Loop`. Types are
checked on loading, so this is an error even in a branch that is never taken.
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.rule import Rule
from lsp_server.shapes.faults import DTYPE_MISMATCH

RULE = Rule(RulePage(DTYPE_MISMATCH, Severity.ERROR, __doc__))
