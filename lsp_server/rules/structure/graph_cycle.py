"""Nodes depend on each other in a circle, so none of them can run first.

State that feeds back needs a `Loop` or a `Scan`, or an output that the caller feeds to the next run.

```onnx
net (float[4] x) => (float[4] state)
{
  total = Add (x, state)  # error: graph-cycle
  state = Tanh (total)
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed
from lsp_server.model.sites import Note
from lsp_server.rules.context import Context
from lsp_server.rules.cycles import find_cycles
from lsp_server.rules.rule import MOST_NOTES, Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    for graph in context.model.graphs.values():
        if len(graph.sorted_nodes) == len(graph.nodes):
            continue
        for cycle in find_cycles(graph.nodes, lambda node: node.children):
            first, *others = cycle
            message = f"{first.label} depends on its own result"
            if others:
                message += f", through {listed([node.label for node in others])}"
            notes = tuple(Note(node.site, f"{node.label} is in the cycle") for node in others[:MOST_NOTES])
            yield Offence(message, first.site, first.subject, notes, spoils=cycle)


RULE = Rule(RulePage("graph-cycle", Severity.ERROR, __doc__), check)
