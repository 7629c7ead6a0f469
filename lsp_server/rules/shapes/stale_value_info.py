"""The type recorded for an inner tensor is not the one that the graph gives it.

This happens when a model is edited, say to take larger images, and its `value_info` is left as it was.
onnxruntime runs a model with a stale shape, but onnx's checker refuses it and optimizers may act on it. A
stale dtype stops the model from loading, so that is an error.

One dim name for two different sizes, such as a cache's length before and after a `Concat`, is stale too.
onnxruntime shares buffers between tensors whose declared shapes read the same, and fails if they do not fit.

```onnx
net (float[1, 8] x) => (float[1, 8] y)
<
  float[1, 4] h    # warning: stale-value-info "gives float32[1, 8]"
>
{
  h = Relu (x)
  y = Neg (h)
}
```

Refresh the entry, or remove it: a model needs no `value_info`.

```onnx
net (float[1, 8] x) => (float[1, 8] y) <float[1, 8] h>
{
  h = Relu (x)
  y = Neg (h)
}
```
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.model.sites import Site
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Rule
from lsp_server.rules.shapes.redeclaring import redeclared, redeclaring_title
from lsp_server.shapes.faults import STALE_VALUE_INFO


def fix(context: RepairContext, site: Site) -> Repair | None:
    if (value := context.model.value_at(site)) is None:
        return None
    old = context.model.graphs[site.graph].proto.value_info[site.index].type
    if (new := redeclared(context, value, old)) is None:
        return None
    # With another dtype the model does not load, and the node may as well be at fault as the declaration.
    is_safe = old.tensor_type.elem_type in (0, new.tensor_type.elem_type)
    return Repair(redeclaring_title(context, value), is_safe, lambda editor: editor.set_type(site, new))


_FIXER = Fixer(fix, Stage.DECLARATIONS, "Refresh all stale shapes")
RULE = Rule(RulePage(STALE_VALUE_INFO, Severity.WARNING, __doc__), fixer=_FIXER)
