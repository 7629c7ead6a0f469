"""A subgraph has more or fewer inputs or outputs than its node needs.

| Operator | The subgraph takes | The subgraph returns |
|---|---|---|
| `If` | Nothing | The node's outputs |
| `Loop` | The iteration number, the condition, the carried values | The condition, the node's outputs |
| `Scan` | The states, one slice of each scanned input | The node's outputs |
| `SequenceMap` | One element of each input | One element of each output |

```onnx
net (float[4] x, int64 steps) => (float[4] y)
{
  y = Loop (steps, "", x) <
    body = step (int64 i, bool go, float[4] state) => (float[4] next)  # error: subgraph-signature
    {
      next = Tanh (state)
    }
  >
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import plural, quote
from lsp_server.model.graph import Graph, Node
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    for graph in context.model.graphs.values():
        node = graph.owner
        if node and node.is_op("If", "Loop", "Scan", "SequenceMap") and (fault := _fault(graph, node)):
            message = f"The {quote(graph.attribute_name or '')} of {node.label} {fault}"
            yield Offence(message, graph.site, node.subject, spoils=[node])


def _fault(graph: Graph, node: Node) -> str | None:
    passed, received, returned = _passed_inputs(node), len(node.outputs), len(graph.outputs)
    # An input with an initializer may be left to its default.
    if passed not in (len(graph.inputs), len(graph.required_inputs)):
        order = ": the iteration number, the condition and the carried values" if node.is_op("Loop") else ""
        return f"takes {plural(len(graph.inputs), 'input')}, but the node passes {passed}{order}"
    if not node.is_op("Loop"):
        return (
            None
            if returned == received
            else f"returns {plural(returned, 'output')}, but the node has {received}"
        )
    if returned != received + 1:
        needed = f"the condition and the node's {plural(received, 'output')}"
        return f"returns {plural(returned, 'output')}, but must return {received + 1}: {needed}"
    if received < passed - 2:
        return f"carries {plural(passed - 2, 'value')}, but returns only {received} beside the condition"
    return None


def _passed_inputs(node: Node) -> int:
    if node.is_op("If"):
        return 0
    if node.is_op("Loop"):
        return max(2, len(node.inputs))
    # The first Scan took the lengths of the sequences as an extra input.
    return len(node.inputs) - (node.is_op("Scan") and node.opset == 8)


RULE = Rule(RulePage("subgraph-signature", Severity.ERROR, __doc__), check)
