"""The node is valid, but onnxruntime has no CPU kernel for the operator, or none for these element types.

The model does not load on the CPU, although a GPU provider may run it. The usual causes are an export in
float64 or bfloat16, integer types that few kernels take, and operators fused for a GPU. float16 is fine where
float32 is, since onnxruntime inserts casts. An operator that ONNX defines by a function needs kernels for
that function's body. A node that onnxruntime's default optimizations remove, such as an `Identity` or one
in the dead branch of a constant `If`, needs none. The setting `target = "none"` turns this rule off.

```onnx
net (double[1, 3, 8, 8] x, double[4, 3, 1, 1] weight) => (double[1, 4, 8, 8] y)
{
  y = Conv (x, weight)  # warning: missing-kernel "for float64, only for float32"
}
```
"""

from collections.abc import Iterator
from functools import partial

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.model.graph import Node
from lsp_server.operators.target import Target
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule, and_others, same_in
from lsp_server.rules.runtime.dropped_branches import dropped_branches
from lsp_server.rules.runtime.kernels import kernel_users, lacking_kernel


def check(context: Context) -> Iterator[Offence]:
    target = context.target
    lacking: dict[str, list[Node]] = {}
    for call, nodes in kernel_users(context, dropped_branches(context, target)):
        # An opset that is too new has been reported as such.
        is_supported = target.supports_opset(call.node.domain, call.node.opset or 0)
        if call.signature and is_supported and (lack := lacking_kernel(nodes[0], context.inference, target)):
            lacking.setdefault(lack, []).extend(nodes)
    for lack, nodes in lacking.items():
        advice = target.upgrade_advice(partial(_has_kernel, context, nodes[0]))
        message = f"{and_others(nodes)}: {target.name} has no CPU kernel {lack}{advice}"
        yield Offence(message, nodes[0].site, nodes[0].subject, same_in(nodes[1:]))


def _has_kernel(context: Context, node: Node, target: Target) -> bool:
    return lacking_kernel(node, context.inference, target) is None


RULE = Rule(RulePage("missing-kernel", Severity.WARNING, __doc__), check)
