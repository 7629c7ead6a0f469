"""A node has an attribute that its operator does not have at the model's opset.

The usual cause is an opset number that was raised without converting the nodes: `axes`, `split`, `pads`,
`min` and `max` all became inputs at some point. On onnxruntime's own operators this is a warning, since its
newer releases add attributes without a new opset.

```onnx
<ir_version: 10, opset_import: ["" : 18]>
net (float[batch, 8] x) => (float[batch, 1] y)
{
  y = ReduceMean <axes = [1]> (x)  # error: unknown-attribute "takes it as an input"
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import did_you_mean, listed, quote
from lsp_server.operators.signatures import Signature
from lsp_server.rules.call_groups import CallGroup
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    for call in context.calls:
        if call.signature is None or not (names := call.unknown_attributes(call.signature)):
            continue
        fault = _fault(call, call.signature, names)
        severity = call.severity_of_misfit(is_surplus=True)
        for node in call.nodes:
            site = node.attribute_site(names[0])
            yield Offence(f"{node.label} {fault}", site, node.subject, (), severity, spoils=[node])


def _fault(call: CallGroup, signature: Signature, names: list[str]) -> str:
    noun, pronoun = ("attribute", "it") if len(names) == 1 else ("attributes", "them")
    given = f"has the {noun} {listed(list(map(quote, names)))}"
    if {parameter.name.lower() for parameter in signature.inputs}.issuperset(names):
        as_inputs = "it as an input" if len(names) == 1 else "them as inputs"
        return f"{given}, but {call.operator_version} takes {as_inputs}{call.version_advice}"
    advice = call.version_advice or did_you_mean(names[0], signature.attributes)
    return f"{given}, but {call.operator_version} does not know {pronoun}{advice}"


RULE = Rule(RulePage("unknown-attribute", Severity.ERROR, __doc__), check)
