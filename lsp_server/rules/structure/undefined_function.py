"""A node calls into a domain of local functions, but the model has no function of that name.

The definition may have been lost when the model was cut or merged. It is a warning because a custom operator
of that name would also do. Where the model has no function in the node's domain, see `custom-operator`.

```onnx
<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
net (float[4] x) => (float[4] y)
{
  hidden = local.Activate (x)
  y = local.Activte (hidden)  # warning: undefined-function "Did you mean 'Activate'?"
}

<domain: "local", opset_import: ["" : 18]>
Activate (a) => (b) { b = Relu (a) }
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import closest, quote
from lsp_server.model.graph import Node
from lsp_server.operators.signatures import newest_standard_opsets
from lsp_server.rules.context import Context
from lsp_server.rules.rule import MOST_SUGGESTIONS, Offence, Rule, and_others, same_in


def check(context: Context) -> Iterator[Offence]:
    names_in: dict[str, list[str]] = {}
    for domain, name, _ in context.model.functions:
        if domain not in newest_standard_opsets():
            names_in.setdefault(domain, []).append(name)
    callers: dict[tuple[str, str, str], list[Node]] = {}
    for call in context.calls:
        if call.node.domain in names_in and call.function is None and call.signature is None:
            callers.setdefault(call.node.function_key, []).extend(call.nodes)
    for place, ((domain, name, overload), nodes) in enumerate(callers.items()):
        message = (
            f"{and_others(nodes)}: the model has no function {quote(name)} in the domain {quote(domain)}"
        )
        meant = closest(name, names_in[domain][:MOST_SUGGESTIONS]) if place < MOST_SUGGESTIONS else None
        if meant == name:
            message += f" with the overload {quote(overload)}"
        elif meant:
            message += f". Did you mean {quote(meant)}?"
        yield Offence(message, nodes[0].site, nodes[0].subject, same_in(nodes[1:]), spoils=nodes)


RULE = Rule(RulePage("undefined-function", Severity.WARNING, __doc__), check)
