"""The node is valid, but onnxruntime has no CPU kernel for the operator, or none for these element types.

The model does not load on the CPU, although a GPU provider may run it. The usual causes are an export in
float64 or bfloat16, integer types that few kernels take, and operators fused for a GPU. float16 is fine where
float32 is, since onnxruntime inserts casts. An operator that ONNX defines by a function needs kernels for
that function's body. The setting `target = "none"` turns this rule off.

```onnx
net (double[1, 3, 8, 8] x, double[4, 3, 1, 1] weight) => (double[1, 4, 8, 8] y)
{
  y = Conv (x, weight)  # warning: missing-kernel "for float64, only for float32"
}
```
"""

from collections.abc import Iterable, Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node
from lsp_server.rules.call_groups import CallGroup
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule, and_others, same_in
from lsp_server.rules.runtime.kernels import dtypes_at, lacking_kernel
from lsp_server.shapes import Inference


def check(context: Context) -> Iterator[Offence]:
    lacking: dict[str, list[Node]] = {}
    for call in context.calls:
        if call.signature is None or not _needs_kernel(call, context):
            continue
        for nodes in _by_dtypes(call, context.inference):
            if lack := lacking_kernel(nodes[0], call.signature, context.inference):
                lacking.setdefault(lack, []).extend(nodes)
    for lack, nodes in lacking.items():
        message = f"{and_others(nodes)}: {context.target.name} has no CPU kernel {lack}"
        yield Offence(message, nodes[0].site, nodes[0].subject, same_in(nodes[1:]))


def _needs_kernel(call: CallGroup, context: Context) -> bool:
    node = call.node
    # An opset that is too new has been reported as such.
    is_supported = (node.opset or 0) <= context.target.newest_opsets.get(node.domain, 0)
    return is_supported and call.home in context.called and not node.is_op("Constant")


def _by_dtypes(call: CallGroup, inference: Inference) -> Iterable[list[Node]]:
    groups: dict[tuple[int, ...], list[Node]] = {}
    for node in call.nodes:
        checkpoint()
        groups.setdefault(dtypes_at(node, inference), []).append(node)
    return groups.values()


RULE = Rule(RulePage("missing-kernel", Severity.WARNING, __doc__), check)
