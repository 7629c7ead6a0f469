"""An output is declared with a type that the graph does not give it.

Callers size their buffers by the declared shape, and onnxruntime logs a warning on each run that contradicts
it. The usual cause is an export that made the input's batch axis dynamic and forgot the output's. A wrong
dtype stops the model from loading, so that is an error.

```onnx
net (float[batch, 4] x) => (float[1, 4] y)    # warning: declared-output-mismatch "gives float32[batch, 4]"
{
  y = Relu (x)
}
```

Declare what the graph computes. A dynamic axis may have any name.

```onnx
net (float[batch, 4] x) => (float[batch, 4] y)
{
  y = Relu (x)
}
```

If an input's dim is not on the axis that the declaration gives it, the nodes may be at fault. A `Reshape` to
`[1, -1]` turns a declared `[batch, 6]` into `[1, 6 * batch]`, and mixes the samples. So there is no fix when
the dim has moved to another axis, or when an input's first axis has been merged into a later one. The fix is
unsafe when the dim is gone, or when that first axis turns up as a later one that does not name it.
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.model.declared_types import declared_type
from lsp_server.model.sites import Site
from lsp_server.rewrite.declarations import strayed_batches
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Rule
from lsp_server.rules.shapes.redeclaring import redeclared, redeclaring_title
from lsp_server.shapes.dims import names_in
from lsp_server.shapes.faults import DECLARED_OUTPUT_MISMATCH
from lsp_server.shapes.types import innermost


def fix(context: RepairContext, site: Site) -> Repair | None:
    """Another dtype or rank is unsafe: the declaration may be right, and the nodes wrong."""
    value = context.model.value_at(site)
    old = dict(value.declarations).get(site) if value else None
    if value is None or old is None or (new := redeclared(context, value, old)) is None:
        return None
    shape = innermost(context.inference.type_of(value)).shape or ()
    # For each axis, the inputs' dims that its size holds, as declarations spell them.
    named = context.inference.input_dims
    held = [{named.get(name) for name in names_in(size)} for size in shape]
    declared = declared_type(old).dims or ()
    axes = zip(declared, shape, held, strict=True) if len(declared) == len(shape) else ()
    displaced = {
        dim
        for dim, size, dims in axes
        if dim and dim in named.values() and size is not None and dim not in dims
    }
    strayed = strayed_batches(context.model, context.inference, value)
    unnamed = [
        is_merged for axis, is_merged in strayed.items() if declared[axis : axis + 1] != (str(shape[axis]),)
    ]
    if any(displaced & dims for dims in held) or any(unnamed):
        return None
    before, after = old.tensor_type, new.tensor_type
    is_alike = before.elem_type == after.elem_type != 0 and len(before.shape.dim) == len(after.shape.dim)
    is_safe = is_alike and not displaced and not unnamed
    return Repair(redeclaring_title(context, value), is_safe, lambda editor: editor.set_type(site, new))


_FIXER = Fixer(fix, Stage.DECLARATIONS, "Correct all declared outputs")
RULE = Rule(RulePage(DECLARED_OUTPUT_MISMATCH, Severity.WARNING, __doc__), fixer=_FIXER)
