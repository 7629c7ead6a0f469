"""Two local functions have the same domain, name and overload.

It is common after two models that use the same function are merged. Keep one, or rename one and its calls.
onnxruntime loads such a model up to release 1.30, so this is a warning.

```onnx
<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
net (float[4] x) => (float[4] y)
{
  y = local.Activate (x)
}

<domain: "local", opset_import: ["" : 18]>
Activate (a) => (b) { b = Relu (a) }

<domain: "local", opset_import: ["" : 18]>
Activate (a) => (b) { b = Tanh (a) }  # warning: duplicate-function
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.protos import domain_of, text_of
from lsp_server.model.sites import Note
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    model = context.model
    for index, function in enumerate(model.proto.functions):
        body, domain = model.graphs[index,], domain_of(function.domain)
        first = model.functions[domain, body.name, text_of(function.overload)]
        if first is not body:
            message = f"Function {quote(body.name)} is defined twice in the domain {quote(domain)}"
            message += ", which onnxruntime refuses from 1.31 on"
            yield Offence(message, body.site, body.name, (Note(first.site, "It is first defined here"),))


RULE = Rule(RulePage("duplicate-function", Severity.WARNING, __doc__), check)
