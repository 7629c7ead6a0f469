"""A graph declares an output that nothing produces, or the model has no output at all.

This is what is left when a tensor is renamed in one place only, or when the last node is removed.

```onnx
net (float[batch, 4] x) => (float[batch, 4] scores)  # error: undefined-output "Did you mean 'y'?"
{
  y = Softmax (x)
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import closest, quote
from lsp_server.model.graph import Graph
from lsp_server.model.sites import Part, Site
from lsp_server.rules.context import Context
from lsp_server.rules.rule import MOST_SUGGESTIONS, Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    main = context.model.main
    if not main.outputs:
        yield Offence("The model declares no output, so it cannot be run", main.site, main.name)
    for graph in context.model.graphs.values():
        if None not in graph.outputs:
            continue
        unread = _unread_results(graph)
        lacking = [index for index, value in enumerate(graph.outputs) if value is None]
        for place, index in enumerate(lacking):
            name = graph.output_names[index]
            candidates = unread[:MOST_SUGGESTIONS] if place < MOST_SUGGESTIONS else []
            meant = unread[0] if len(unread) == len(lacking) == 1 else closest(name, candidates)
            message = f"Output {quote(name)} is declared, but no node of {quote(graph.name)} produces it"
            advice = f". Did you mean {quote(meant)}?" if meant else ""
            yield Offence(message + advice, Site(graph.path, Part.OUTPUT, index), name)


def _unread_results(graph: Graph) -> list[str]:
    return [
        name for name, value in graph.values.items() if value.producer and not (value.uses or value.returns)
    ]


RULE = Rule(RulePage("undefined-output", Severity.ERROR, __doc__), check)
