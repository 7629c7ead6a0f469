"""A node belongs to a domain that the model does not import.

The import says which version of the domain's operators the nodes mean. Without it onnx's checker rejects the
model, while onnxruntime assumes the newest version of a domain that it knows. It is an error where that does
not help: in a model without any import, in the body of a function, and for a call of a local function.

```onnx
<ir_version: 10, opset_import: ["" : 18]>
net (float[batch, 2] x) => (float[batch, 2] y)
{
  y = ai.onnx.ml.Scaler <offset = [0.0], scale = [2.0]> (x)  # warning: missing-opset-import
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.protos import domain_of
from lsp_server.model.sites import MAIN
from lsp_server.rules.calls import Call
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule, and_others, same_in


def check(context: Context) -> Iterator[Offence]:
    model = context.model
    importers = {MAIN: model.proto.opset_import} | {
        index: function.opset_import for index, function in enumerate(model.proto.functions)
    }
    imported = {(home, domain_of(entry.domain)) for home, imports in importers.items() for entry in imports}
    lacking: dict[tuple[int, str], list[Call]] = {}
    for call in context.calls:
        if (call.home, call.node.domain) not in imported:
            lacking.setdefault((call.home, call.node.domain), []).append(call)
    for (home, domain), calls in lacking.items():
        nodes = [node for call in calls for node in call.nodes]
        importer = "The model" if home == MAIN else f"Function {quote(model.graphs[home,].name)}"
        message = (
            f"{importer} does not import {quote(domain or 'ai.onnx')}, the domain of {and_others(nodes)}"
        )
        is_fatal = home != MAIN or not model.opsets or any(call.function for call in calls)
        severity = Severity.ERROR if is_fatal else None
        yield Offence(message, nodes[0].site, nodes[0].subject, same_in(nodes[1:]), severity, spoils=nodes)


RULE = Rule(RulePage("missing-opset-import", Severity.WARNING, __doc__), check)
