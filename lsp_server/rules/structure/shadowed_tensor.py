"""A node in a subgraph defines a name that the graph around it has already defined.

A subgraph sees the tensors around it, so its nodes may not reuse their names. Its inputs and initializers
may. onnxruntime refuses the model if the outer tensor comes first in the order that it picks for the nodes.
That is certain, and an error, when the outer tensor is an input, is stored, or leads to the subgraph's node.
Releases before 1.18 let it pass, so with such a target it is always a warning.

```onnx
net (float[4] x, bool flip) => (float[4] y)
{
  hidden = Relu (x)
  y = If (flip) <
    then_branch = flipped () => (float[4] a) { a = Neg (hidden) },
    else_branch = plain () => (float[4] b) {
      hidden = Tanh (x)  # error: shadowed-tensor
      b = Identity (hidden)
    }
  >
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.sites import Note, Site
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Offence, Rule

# A search through all nodes for each clash would be quadratic. One that gives up only lowers the severity.
_MOST_NODES_SEARCHED = 500


def check(context: Context) -> Iterator[Offence]:
    for graph in context.model.graphs.values():
        if graph.owner is None:
            continue
        for value in graph.values.values():
            checkpoint()
            if value.producer and (clash := _defined_earlier(value.name, graph)):
                outer, owner = clash
                message = f"{value.producer.label} defines {quote(value.name)} inside {owner.label}"
                message += ", but the graph around it has a tensor of that name"
                note = Note(outer.site, f"The outer {quote(value.name)} is defined here")
                severity = (
                    context.severity_from((1, 18)) if _must_come_first(outer, owner) else Severity.WARNING
                )
                yield Offence(message, value.site, value.name, (note,), severity)


def _defined_earlier(name: str, graph: Graph) -> tuple[Value, Node] | None:
    """The outer value of that name, and the node beside it that holds `graph`."""
    while owner := graph.owner:
        graph = owner.graph
        outer = graph.values.get(name)
        if outer and (outer.producer is None or outer.producer.index < owner.index):
            return outer, owner
    return None


def _must_come_first(outer: Value, owner: Node) -> bool:
    # onnxruntime starts with the nodes that depend on no other.
    if outer.producer is None or not outer.producer.parents:
        return True
    ancestors, seen = [owner], {owner}
    for node in ancestors:
        fresh = [parent for parent in node.parents if parent not in seen]
        seen.update(fresh)
        ancestors += fresh
        if outer.producer in seen or len(seen) > _MOST_NODES_SEARCHED:
            break
    return outer.producer in seen


def fix(context: RepairContext, site: Site) -> Repair | None:
    if (value := context.model.value_at(site)) is None or value.graph.parent is None:
        return None
    title = f"Rename the inner {quote(value.name)}"
    return Repair(title, True, lambda editor: editor.rename_tensor(value, editor.fresh_name(value.name)))


_FIXER = Fixer(fix, Stage.VALIDITY, "Rename all tensors that hide outer ones")
RULE = Rule(RulePage("shadowed-tensor", Severity.ERROR, __doc__), check, fixer=_FIXER)
