"""An attribute refers to an attribute that the function around it does not declare.

In a function's body, `@name` stands for the value that the call gives. If the function declares no such
attribute, or the node is not in a function, onnxruntime carries on with a default, and the numbers are wrong.

```onnx
<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
net (float[4] x) => (float[4] y)
{
  y = local.Leaky <slope = 0.2> (x)
}

<domain: "local", opset_import: ["" : 18]>
Leaky <slope> (a) => (b)
{
  b = LeakyRelu <alpha: float = @slop> (a)  # warning: undefined-attribute-reference
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.sites import MAIN
from lsp_server.operators.signatures import function_signature
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    for call in context.calls:
        home = context.model.graphs[call.home,]
        for name, referred in call.references:
            if home.is_function and referred in function_signature(home).attributes:
                continue
            lack = (
                "it is not in a function" if call.home == MAIN else f"{quote(home.name)} declares none such"
            )
            for node in call.nodes:
                message = f"{node.label} refers to the function attribute {quote(referred)}, but {lack}"
                yield Offence(message, node.attribute_site(name), node.subject)


RULE = Rule(RulePage("undefined-attribute-reference", Severity.WARNING, __doc__), check)
