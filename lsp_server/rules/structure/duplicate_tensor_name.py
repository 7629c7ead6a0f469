"""One name is defined twice in a graph.

Each tensor has one definition: an input, an initializer, or one output of one node. (An initializer may also
give an input its default.) Where both definitions are stored constants, onnxruntime keeps one and drops the
other, and this is a warning.

```onnx
net (float[4] x) => (float[4] y)
{
  hidden = Relu (x)
  hidden = Tanh (x)  # error: duplicate-tensor-name
  y = Neg (hidden)
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Node, Value
from lsp_server.model.sites import Note
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    doubtful: set[Node] = set()
    for graph in context.model.graphs.values():
        followed: set[Value] = set()
        for again in graph.redefined:
            first = graph.values[again.name]
            ways = (
                f"each time {_how(first)}"
                if _how(first) == _how(again)
                else f"{_how(first)} and {_how(again)}"
            )
            message = f"{quote(again.name)} is defined twice: {ways}"
            note = Note(first.site, f"{quote(again.name)} is first defined here")
            is_tolerated = again.stored is not None and (first.stored is not None or first.is_input)
            # If the two differ in type, the shapes that follow from the first prove nothing.
            spoils = []
            if first not in followed and context.inference.type_of(first) != context.inference.type_of(again):
                followed.add(first)
                spoils = _downstream(first, doubtful)
            severity = Severity.WARNING if is_tolerated else None
            yield Offence(message, again.site, again.name, (note,), severity, spoils)


def _downstream(value: Value, seen: set[Node]) -> list[Node]:
    """The nodes that depend on `value` and are not yet in `seen`, to which they are added."""
    nodes, values = [], [value]
    for current in values:
        checkpoint()
        for node in current.consumers:
            if node not in seen:
                seen.add(node)
                nodes.append(node)
                values += filter(None, node.outputs)
    return nodes


def _how(value: Value) -> str:
    if value.producer:
        return f"by {value.producer.label}"
    return "as an input" if value.initializer is None else "as an initializer"


RULE = Rule(RulePage("duplicate-tensor-name", Severity.ERROR, __doc__), check)
