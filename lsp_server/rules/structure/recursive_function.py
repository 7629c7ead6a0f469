"""A local function calls itself, directly or through other functions.

A runtime replaces each call by the function's body, which would never end. Use a `Loop`.

```onnx
<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
net (float[4] x) => (float[4] y)
{
  y = local.Again (x)
}

<domain: "local", opset_import: ["local" : 1]>
Again (a) => (b)  # error: recursive-function
{
  b = local.Again (a)
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.model.graph import Node
from lsp_server.model.sites import Note
from lsp_server.rules.context import Context
from lsp_server.rules.cycles import find_cycles
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    edges: dict[int, dict[int, Node]] = {}
    for call in context.calls:
        # onnxruntime looks for cycles by name, even where an operator of that name would be called instead.
        if body := call.node.namesake:
            edges.setdefault(call.home, {}).setdefault(body.path[0], call.node)
    for cycle in find_cycles(edges, lambda caller: edges.get(caller, ())):
        first, *others = (context.model.graphs[index,] for index in cycle)
        message = f"Function {quote(first.name)} calls itself"
        if others:
            message += f", through {listed([quote(body.name) for body in others])}"
        closing_call = edges[cycle[-1]][cycle[0]]
        yield Offence(message, first.site, first.name, (Note(closing_call.site, "It is called again here"),))


RULE = Rule(RulePage("recursive-function", Severity.ERROR, __doc__), check)
