"""The model defines a local function that nothing calls.

onnxruntime does not look into such a function, so faults in its body are reported as warnings at most.
Where a function has the name and the domain of an operator, onnxruntime runs the operator.

```onnx
<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
net (float[4] x) => (float[4] y)
{
  y = Relu (x)
}

<domain: "local", opset_import: ["" : 18]>
Twice (a) => (b)  # info: unused-function
{
  b = Add (a, a)
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.reachability import needed_functions
from lsp_server.model.sites import Site
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    needed = needed_functions(context.model)
    for (domain, name, _), body in context.model.functions.items():
        message = f"Function {quote(body.name)} is never called by the model"
        if body not in needed:
            yield Offence(message, body.site, body.name)
        elif context.targets_onnxruntime and context.target.signature(
            domain, name, context.model.opsets.get(domain)
        ):
            message += f": {context.target.name} runs the operator of that name in its place"
            yield Offence(message, body.site, body.name)


def fix(context: RepairContext, site: Site) -> Repair | None:
    """It is unsafe, since the model may be a library of functions, or a call may be misspelt."""
    body = context.model.graphs[site.graph]
    title = f"Remove the unused function {quote(body.name)}"
    return Repair(title, False, lambda editor: editor.remove_function(body))


_FIXER = Fixer(fix, Stage.REMOVAL, "Remove all unused functions")
RULE = Rule(RulePage("unused-function", Severity.INFO, __doc__), check, fixer=_FIXER)
