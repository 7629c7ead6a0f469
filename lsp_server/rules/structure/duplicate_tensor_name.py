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
from lsp_server.model.graph import Value
from lsp_server.model.sites import Note
from lsp_server.rules.rule import Context, Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    for graph in context.model.graphs.values():
        # Nobody can tell which definition the readers of such a name mean.
        readers = {name: graph.values[name].consumers for name in {again.name for again in graph.redefined}}
        for again in graph.redefined:
            first = graph.values[again.name]
            message = f"{quote(again.name)} is defined twice: {_how(first)} and {_how(again)}"
            note = Note(first.site, f"{quote(again.name)} is first defined here")
            is_tolerated = again.stored is not None and (first.stored is not None or first.is_input)
            severity = Severity.WARNING if is_tolerated else None
            yield Offence(
                message, again.site, again.name, (note,), severity, spoils=readers.pop(again.name, ())
            )


def _how(value: Value) -> str:
    if value.producer:
        return f"by {value.producer.label}"
    return "as an input" if value.initializer is None else "as an initializer"


RULE = Rule(RulePage("duplicate-tensor-name", Severity.ERROR, __doc__), check)
