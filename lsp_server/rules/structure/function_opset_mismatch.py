"""A function imports another opset than the model, and an operator in its body differs between the two.

ONNX allows different imports only where they mean the same for the body. onnxruntime reads the body at the
model's opset: if the node is not valid there the model does not load, which is an error.

```onnx
<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
net (float[4] x) => (float[1] y)
{
  y = local.Average (x)
}

<domain: "local", opset_import: ["" : 13]>
Average (a) => (b)
{
  b = ReduceMean <axes = [0]> (a)  # error: function-opset-mismatch
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    worst: dict[tuple[int, str], Offence] = {}
    for call in context.calls:
        node, own = call.node, call.signature
        opset = context.model.opsets.get(node.domain, node.opset)
        if own is None or opset is None or opset == node.opset or not call.fits(own):
            continue
        in_model = context.target.signature(node.domain, node.op_type, opset)
        if in_model and in_model.since == own.since:
            continue
        is_valid = node.is_op("Constant") or (in_model is not None and call.fits(in_model))
        key = call.home, node.domain
        if key not in worst or not is_valid:
            function = context.model.graphs[key[:1]].name
            message = (
                f"Function {quote(function)} imports opset {node.opset}, but the model imports {opset}, "
            )
            message += (
                f"where {node.label} {'is another version of the operator' if is_valid else 'is not valid'}"
            )
            worst[key] = Offence(message, node.site, function, severity=None if is_valid else Severity.ERROR)
    yield from worst.values()


RULE = Rule(RulePage("function-opset-mismatch", Severity.WARNING, __doc__), check)
