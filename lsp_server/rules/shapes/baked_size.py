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

The fix frees a dim in every `Reshape` at once. It is offered only when the whole graph then works at any
size, gives the outputs that it declares and, for an example of size 1, keeps the samples apart.
"""

from functools import partial

import numpy as np
from onnx import NodeProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, plural, printable
from lsp_server.model.graph import Node
from lsp_server.model.sites import Part, Site
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.freeing.planning import Freeing
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Rule
from lsp_server.rules.shapes.redeclaring import redeclared
from lsp_server.shapes.faults import BAKED_SIZE, DECLARED_OUTPUT_MISMATCH, STALE_VALUE_INFO


def fix(context: RepairContext, site: Site) -> Repair | None:
    """The rule names only the first node that fixes a dim, but a model that is freed in part is wrong."""
    if (plan := context.freeing) is None:
        return None
    stays = any((finding.rule, finding.site) == (BAKED_SIZE, site) for finding in plan.inference.findings)
    if stays and context.model.node_at(site) not in plan.targets:
        return None
    (node, entries), *others = plan.targets.items()
    title = f"Give {node.label} the target {entries}"
    if others:
        names = printable(listed(sorted(plan.names)))
        title = f"Free {names} in {plural(len(plan.targets), 'Reshape node')}"
    return Repair(title, plan.is_certain, partial(_record, context, plan), BAKED_SIZE)


def _record(context: RepairContext, plan: Freeing, editor: Editor) -> None:
    for node, entries in plan.targets.items():
        _retarget(editor, node, entries)
    # Declarations hold the example's sizes as well, and onnxruntime plans its memory by them.
    freed = RepairContext(context.model, lambda: plan.inference)
    for finding in plan.inference.findings:
        site, value = finding.site, context.model.value_at(finding.site)
        if finding.rule not in (DECLARED_OUTPUT_MISMATCH, STALE_VALUE_INFO) or value is None:
            continue
        if site.part is Part.INPUT or plan.inference.type_of(value) == context.inference.type_of(value):
            continue
        if new := redeclared(freed, value, dict(value.declarations)[site]):
            editor.set_type(site, new)


def _retarget(editor: Editor, node: Node, entries: list[int]) -> None:
    old = node.inputs[1]
    assert old is not None
    name, values = old.name, np.array(entries, np.int64)
    if old.stored is not None and len(old.uses) == 1 and not old.returns:
        editor.replace_stored(old, values)
    else:
        editor.add_initializer(node.graph, name := editor.fresh_name(name), values)
    reshape = NodeProto()
    reshape.CopyFrom(node.proto)
    if 0 in entries:
        # Its one attribute, allowzero, would make a 0 mean an empty axis.
        reshape.ClearField("attribute")
    if name != old.name:
        reshape.input[1] = name
    editor.replace_node(node, [reshape])


_FIXER = Fixer(fix, Stage.SHAPES, "Free all baked-in Reshape sizes", prunes=True)
RULE = Rule(RulePage(BAKED_SIZE, Severity.WARNING, __doc__), fixer=_FIXER)
