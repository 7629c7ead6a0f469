"""A node computes something that reaches no output.

onnxruntime still runs it. It may be left over from an edit, or a later node may read the wrong tensor. A dead
branch is reported once, at its last node. Exporters and converters often leave small constants, `Shape` nodes
and casts behind; those cost little and get a hint instead of a warning.

```onnx
net (float[batch, 4] x) => (float[batch, 4] y)
{
  scaled = Mul (x, x)
  active = Relu (scaled)  # warning: dead-node "nor are those of 1 node before it"
  size = Shape (x)        # hint: dead-node
  y = Softmax (x)
}
```

`onnx-lsp rewrite MODEL -o OUT --pass remove-unused` removes all of them.
"""

from collections.abc import Iterator
from itertools import filterfalse

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import plural
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.reachability import reach
from lsp_server.model.sites import Note, Site
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import MOST_NOTES, Offence, Rule
from lsp_server.shapes import Inference, TensorType


def check(context: Context) -> Iterator[Offence]:
    meant = {undefined.meant for undefined in context.undefined}
    for graph in context.model.graphs.values():
        # Where an output is lacking, nobody can tell which nodes were meant to make it.
        if not graph.outputs or None in graph.outputs:
            continue
        for last, *feeders in _dead_branches(graph, meant.union(graph.redefined)):
            message = f"The result of {last.label} is never used"
            if feeders:
                message += f", nor are those of {plural(len(feeders), 'node')} before it"
            notes = tuple(
                Note(node.site, f"{node.label} feeds only dead nodes") for node in feeders[:MOST_NOTES]
            )
            is_cheap = all(_is_cheap(node, context.inference) for node in (last, *feeders))
            yield Offence(message, last.site, last.subject, notes, Severity.HINT if is_cheap else None)


def _dead_branches(graph: Graph, excused: set[Value | None]) -> list[list[Node]]:
    """Each node that nothing reads, followed by the nodes that feed only it and earlier branches."""

    def is_wanted(node: Node) -> bool:
        # A node without outputs can only be there for its side effects.
        return not any(node.outputs) or any(
            value.returns or value in excused for value in node.outputs if value
        )

    read = {value.producer for value in graph.values.values() if value.uses}
    lasts = [node for node in graph.nodes if node not in read and not is_wanted(node)]
    taken = set(reach(filter(is_wanted, graph.nodes), lambda node: node.parents)) if lasts else set()
    branches = []
    for last in reversed(lasts):
        branches.append(list(reach([last], lambda node: filterfalse(taken.__contains__, node.parents))))
        taken.update(branches[-1])
    return branches[::-1]


def _is_cheap(node: Node, inference: Inference) -> bool:
    """Whether it only casts, makes a small constant, or computes with sizes."""
    if node.is_op("Cast", "Shape", "Size"):
        return True
    result = inference.type_of(node.outputs[0] if node.outputs else None)
    return isinstance(result, TensorType) and (
        result.values is not None or (node.is_op("Constant") and result.shape == ())
    )


def fix(context: RepairContext, site: Site) -> Repair | None:
    node = context.model.node_at(site)
    if node is None or any(value.name in context.pinned_names for value in node.outputs if value):
        return None
    title = f"Remove {node.label}" + (" and all that only it reads" if node.reads else "")
    return Repair(title, context.is_connected, lambda editor: editor.remove_node(node))


_FIXER = Fixer(fix, Stage.REMOVAL, "Remove all dead nodes", prunes=True)
RULE = Rule(RulePage("dead-node", Severity.WARNING, __doc__), check, fixer=_FIXER)
