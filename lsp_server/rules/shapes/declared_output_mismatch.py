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
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.model.sites import Site
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Rule
from lsp_server.rules.shapes.redeclaring import redeclared, redeclaring_title
from lsp_server.shapes.faults import DECLARED_OUTPUT_MISMATCH


def fix(context: RepairContext, site: Site) -> Repair | None:
    """Another dtype or rank is unsafe: the declaration may be right, and the nodes wrong."""
    value = context.model.value_at(site)
    old = dict(value.declarations).get(site) if value else None
    if value is None or old is None or (new := redeclared(context, value, old)) is None:
        return None
    before, after = old.tensor_type, new.tensor_type
    is_alike = before.elem_type == after.elem_type != 0 and len(before.shape.dim) == len(after.shape.dim)
    return Repair(redeclaring_title(context, value), is_alike, lambda editor: editor.set_type(site, new))


_FIXER = Fixer(fix, Stage.DECLARATIONS, "Correct all declared outputs")
RULE = Rule(RulePage(DECLARED_OUTPUT_MISMATCH, Severity.WARNING, __doc__), fixer=_FIXER)
