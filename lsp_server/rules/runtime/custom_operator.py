"""A node uses an operator that neither ONNX, onnxruntime nor a local function defines.

The model loads only where a library with that operator is registered, such as onnxruntime-extensions. If no
custom operator was intended, the model has lost the definition of a local function, or the exporter fell back
on an operator of its framework. The shapes that the model declares for the node's outputs are trusted, and
the analysis goes on past it.

```onnx
<ir_version: 10, opset_import: ["" : 18, "com.example" : 1]>
net (float[4] x) => (float[4] y)
{
  y = com.example.Sharpen (x)  # warning: custom-operator
}
```

The subject of this rule is the operator, so `subjects = ["com.example.*"]` in an entry of `ignore` accepts a
whole library. The setting `target = "none"` turns the rule off.
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import did_you_mean, quote
from lsp_server.model.graph import Node
from lsp_server.operators.signatures import newest_standard_opsets
from lsp_server.operators.target import Target
from lsp_server.rules.context import Context
from lsp_server.rules.rule import MOST_SUGGESTIONS, Offence, Rule, and_others, same_in


def check(context: Context) -> Iterator[Offence]:
    users: dict[tuple[str, str], list[Node]] = {}
    for call in context.calls:
        node = call.node
        is_defined = call.signature or call.function or node.domain in newest_standard_opsets()
        if not is_defined and call.home in context.called:
            users.setdefault((node.domain, node.op_type), []).extend(call.nodes)
    for place, ((domain, op_type), nodes) in enumerate(users.items()):
        operator = f"{domain}.{op_type}"
        message = f"{and_others(nodes)}: {quote(operator)} is neither a local function nor an operator of "
        message += context.target.name + _advice(context.target, domain, op_type, place < MOST_SUGGESTIONS)
        yield Offence(message, nodes[0].site, operator, same_in(nodes[1:]))


def _advice(target: Target, domain: str, op_type: str, may_search: bool) -> str:
    if upgrade := target.upgrade_advice(lambda newer: (domain, op_type) in newer.own_operators):
        return upgrade
    names = (name for home, name in target.own_operators if home == domain and may_search)
    return did_you_mean(op_type, names) or ", so it needs a custom operator library"


RULE = Rule(RulePage("custom-operator", Severity.WARNING, __doc__), check)
