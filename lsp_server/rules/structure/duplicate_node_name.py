"""Two nodes of one graph have the same name.

onnx's checker lets this pass, but onnxruntime refuses to load the model. It is common after two models are
merged. A node may also have no name. Where one of the two is a `Constant`, which onnxruntime turns into an
initializer first, this is a warning.

```onnx
net (float[4] x) => (float[4] y)
{
  [layer] hidden = Relu (x)
  [layer] y = Tanh (hidden)  # error: duplicate-node-name
}
```
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import printable, quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node
from lsp_server.model.sites import Note, Site
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import MOST_NOTES, Offence, Rule

if TYPE_CHECKING:
    from lsp_server.rewrite.editor import Editor


def check(context: Context) -> Iterator[Offence]:
    for graph in context.model.graphs.values():
        by_name: dict[str, list[Node]] = {}
        for node in graph.nodes:
            checkpoint()
            by_name.setdefault(node.name, []).append(node)
        yield from (_offence(name, nodes) for name, nodes in by_name.items() if name and len(nodes) > 1)


def _offence(name: str, nodes: list[Node]) -> Offence:
    others = [nodes[0], *nodes[2:MOST_NOTES]]
    notes = tuple(Note(node.site, f"This {printable(node.op_type)} has that name too") for node in others)
    is_tolerated = sum(not node.is_op("Constant") for node in nodes) < 2
    message = f"{len(nodes):,} nodes are named {quote(name)}, but a node's name must be unique in its graph"
    return Offence(message, nodes[1].site, name, notes, Severity.WARNING if is_tolerated else None)


def fix(context: RepairContext, site: Site) -> Repair | None:
    if (culprit := context.model.node_at(site)) is None:
        return None

    def record(editor: "Editor") -> None:
        for node in context.nodes_by_name[culprit.graph, culprit.name][1:]:
            editor.rename_node(node, editor.fresh_node_name(node.name))

    return Repair(f"Give each node named {quote(culprit.name)} a name of its own", True, record)


_FIXER = Fixer(fix, Stage.MENDING, "Make all node names unique")
RULE = Rule(RulePage("duplicate-node-name", Severity.ERROR, __doc__), check, fixer=_FIXER)
