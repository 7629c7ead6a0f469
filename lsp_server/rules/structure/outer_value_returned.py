"""A subgraph or a function returns a tensor that it did not make.

A subgraph may read the tensors around it, but may not name one as its output. Nor may a function name one of
its inputs as an output. Pass the tensor through an `Identity` node.

```onnx
net (float[4] x, bool flip) => (float[4] y)
{
  y = If (flip) <
    then_branch = flipped () => (float[4] negated) { negated = Neg (x) },
    else_branch = plain () => (float[4] x) { }  # error: outer-value-returned
  >
}
```
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from onnx import helper

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.sites import Note, Part, Site
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Offence, Rule

if TYPE_CHECKING:
    from lsp_server.rewrite.editor import Editor


def check(context: Context) -> Iterator[Offence]:
    for graph in context.model.graphs.values():
        for index, value in enumerate(graph.outputs):
            if value is None:
                continue
            if graph.owner and value.graph is not graph:
                culprit = (
                    f"The {quote(graph.attribute_name or '')} of {graph.owner.label} returns the outer tensor"
                )
            elif graph.is_function and value.is_input:
                culprit = f"Function {quote(graph.name)} returns its input"
            else:
                continue
            message = f"{culprit} {quote(value.name)} as it is. Pass it through an Identity node"
            note = Note(value.site, f"{quote(value.name)} is defined here")
            yield Offence(message, Site(graph.path, Part.OUTPUT, index), value.name, (note,))


def fix(context: RepairContext, site: Site) -> Repair | None:
    graph, value = context.model.graphs[site.graph], context.model.value_at(site)
    if value is None or "" not in graph.opsets:
        return None

    def record(editor: "Editor") -> None:
        name = editor.fresh_name(value.name)
        editor.add_nodes(graph, [helper.make_node("Identity", [value.name], [name])])
        editor.set_returned(site, name)
        editor.set_opset("", graph.opsets[""], graph)

    return Repair(f"Return {quote(value.name)} through an Identity node", True, record)


_FIXER = Fixer(fix, Stage.VALIDITY, "Return all outer tensors through Identity")
RULE = Rule(RulePage("outer-value-returned", Severity.ERROR, __doc__), check, fixer=_FIXER)
