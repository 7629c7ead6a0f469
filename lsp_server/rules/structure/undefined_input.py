"""A node reads a tensor that nothing defines.

Each input of a node must be an input of the graph, an initializer, or the output of a node, in the node's own
graph or in one around it. What a subgraph defines is not visible outside it, and a function's body sees only
the function's inputs. (onnxruntime lets it see the main graph by accident, so that case is a warning.) A name
is reported once, at its first use.

```onnx
net (float[batch, 4] x) => (float[batch, 4] y)
{
  hidden = Relu (x)
  y = Add (x, hiden)  # error: undefined-input "Did you mean 'hidden'?"
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.graph import Value
from lsp_server.model.sites import MAIN, Note
from lsp_server.rules.context import Context
from lsp_server.rules.rule import MOST_NOTES, Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    if not context.undefined:
        return
    anywhere = {value.name: value for value in context.model.values() if value.graph.path[0] == MAIN}
    for name, uses, meant in context.undefined:
        first, *others = uses
        message = f"{first.node.label} reads {quote(name)}, which "
        notes = [Note(use.site, f"{use.node.label} reads it too") for use in others[:MOST_NOTES]]
        if hidden := anywhere.get(name):
            message += f"is not visible here: it is defined in {_home(hidden)}"
            notes.insert(0, Note(hidden.site, f"{quote(name)} is defined here"))
        else:
            message += "no input, initializer or node defines"
            message += f". Did you mean {quote(meant.name)}?" if meant else ""
        is_captured = hidden is not None and hidden.graph is context.model.main
        severity = Severity.WARNING if is_captured else None
        yield Offence(message, first.site, name, tuple(notes), severity, [use.node for use in uses])


def _home(value: Value) -> str:
    owner = value.graph.owner
    return f"the {quote(value.graph.attribute_name or '')} of {owner.label}" if owner else "the main graph"


RULE = Rule(RulePage("undefined-input", Severity.ERROR, __doc__), check)
