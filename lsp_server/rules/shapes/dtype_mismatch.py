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

A node is also blamed when it gives another dtype than the one that its output's declaration and a later node
agree on, as does a `Cast` to float32 that a conversion to float16 left behind.
"""

from onnx import NodeProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.declared_types import declared_type
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.sites import Site
from lsp_server.operators.signatures import DTYPE_ATTRIBUTES
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Rule
from lsp_server.shapes import TensorType
from lsp_server.shapes.faults import DTYPE_MISMATCH


def fix(context: RepairContext, site: Site) -> Repair | None:
    """Gives a node that states its output's dtype the declared one. That changes how it rounds."""
    node = context.model.node_at(site)
    if node is None or not node.outputs or (value := node.outputs[0]) is None:
        return None
    made, wanted = context.inference.type_of(value), declared_type(value.declared).dtype
    if not isinstance(made, TensorType) or not made.dtype or wanted in (0, made.dtype):
        return None
    mended = NodeProto()
    mended.CopyFrom(node.proto)
    for attribute in mended.attribute:
        if attribute.name in DTYPE_ATTRIBUTES and attribute.i == made.dtype:
            attribute.i = wanted
            title = f"Set {quote(attribute.name)} of {node.label} to {dtype_name(wanted)}"
            return Repair(title, False, lambda editor: editor.replace_node(node, [mended]))
    return None


_FIXER = Fixer(fix, Stage.MENDING, "Make all nodes give their declared dtypes")
RULE = Rule(RulePage(DTYPE_MISMATCH, Severity.ERROR, __doc__), fixer=_FIXER)
