"""A node is stored before a node whose result it reads.

ONNX requires nodes in an order in which they can run, and onnx's checker and many tools insist on it.
onnxruntime sorts the main graph itself, so there this is a warning. In a subgraph or a function it is an
error, since the model does not load. A graph is reported once.

```onnx
net (float[4] x) => (float[4] y)
{
  y = Relu (shifted)  # warning: unsorted-nodes
  shifted = Neg (x)
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import plural, quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.sites import Note, Site
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    for graph in context.model.graphs.values():
        # A graph with a cycle has no right order.
        if graph.sorted_nodes is graph.nodes or len(graph.sorted_nodes) < len(graph.nodes):
            continue
        (node, value, producer), *others = _early_readers(graph)
        message = (
            f"{node.label} reads {quote(value.name)}, but is stored before its producer, {producer.label}"
        )
        if others:
            message += f". The same goes for {plural(len(others), 'more node')}"
        note = Note(producer.site, f"{quote(value.name)} is produced here")
        severity = None if graph is context.model.main else Severity.ERROR
        yield Offence(message, node.site, node.subject, (note,), severity)


def _early_readers(graph: Graph) -> Iterator[tuple[Node, Value, Node]]:
    for node in graph.nodes:
        checkpoint()
        for value in node.reads:
            if value.graph is graph and value.producer and value.producer.index > node.index:
                yield node, value, value.producer
                break


def fix(context: RepairContext, site: Site) -> Repair:
    # With a name that is defined twice, the order is the only sign of which definition a reader means.
    is_unambiguous = not any(graph.redefined for graph in context.model.graphs.values())
    return Repair("Sort the nodes", is_unambiguous, lambda editor: editor.sort(), "sort")


_FIXER = Fixer(fix, Stage.VALIDITY, "Sort all nodes")
RULE = Rule(RulePage("unsorted-nodes", Severity.WARNING, __doc__), check, fixer=_FIXER)
