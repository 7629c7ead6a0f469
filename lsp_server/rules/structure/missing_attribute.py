"""A node lacks an attribute that its operator requires.

It is a warning for those of onnxruntime's own operators that change from one release to the next.

```onnx
net (float[2] a, float[3] b) => (float[5] y)
{
  y = Concat (a, b)  # error: missing-attribute "'axis'"
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.rules.call_groups import CallGroup
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    for call in context.calls:
        if fault := _fault(call):
            severity = call.severity_of_misfit(is_surplus=False) if call.is_runtimes_own else None
            for node in call.nodes:
                yield Offence(f"{node.label} {fault}", node.site, node.subject, (), severity, spoils=[node])


def _fault(call: CallGroup) -> str | None:
    if call.node.is_op("Constant"):
        return None if call.attributes else "has no attribute that gives its value"
    signature = call.signature
    if signature and "num_outputs" in signature.attributes and call.node.is_op("Split"):
        is_told = any(call.node.input_names[1:]) or "num_outputs" in dict(call.attributes)
        if not (is_told or call.unknown_attributes(signature)):
            return (
                "has neither the input 'split' nor the attribute 'num_outputs'. Since opset 18 it needs one"
            )
    if signature is None or not (names := call.missing_attributes(signature)):
        return None
    # An attribute that is misspelt, or given as an input, has been reported as such.
    if call.unknown_attributes(signature) or not call.has_arity_of(signature):
        return None
    lacking = listed(list(map(quote, names)))
    return f"lacks {lacking}, which {call.operator_version} requires{call.version_advice}"


RULE = Rule(RulePage("missing-attribute", Severity.ERROR, __doc__), check)
