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

The fix frees a dim in all nodes at once, as `onnx-lsp edit --shape` does. It is offered only when the whole
graph then works at any size and gives the outputs that it declares. Each row of a batch must provably get
what it got alone.
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, plural, printable
from lsp_server.model.sites import Site
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Rule
from lsp_server.shapes.faults import BAKED_SIZE


def fix(context: RepairContext, site: Site) -> Repair | None:
    """The rule names only the first node that fixes a dim, but a model that is freed in part is wrong."""
    if (plan := context.freeing) is None:
        return None
    stays = any((finding.rule, finding.site) == (BAKED_SIZE, site) for finding in plan.inference.findings)
    changed = plan.changed
    if stays and context.model.node_at(site) not in changed:
        return None
    where = plural(len(changed), "node") if changed[1:] else changed[0].label
    title = f"Free {printable(listed(sorted(plan.names)))} in {where}"
    return Repair(title, plan.is_certain, plan.record, BAKED_SIZE)


_FIXER = Fixer(fix, Stage.SHAPES, "Free all baked-in sizes", prunes=True)
RULE = Rule(RulePage(BAKED_SIZE, Severity.WARNING, __doc__), fixer=_FIXER)
