"""A node's attributes are valid ONNX, but onnxruntime's kernel refuses them.

| Operator | onnxruntime needs |
|---|---|
| `RNN`, `GRU`, `LSTM` | `hidden_size` to be given, and `layout` to be 0: the sequence comes first |
| `LRN` | `size` to be odd |
| `RegexFullMatch` | `pattern` to be given |

The setting `target = "none"` turns this rule off.

```onnx
net (float[1, 5, 2] x, float[1, 3, 2] w, float[1, 3, 3] r) => (float[1, 5, 1, 3] y)
{
  y = RNN <hidden_size = 3, layout = 1> (x, w, r)  # warning: unsupported-attribute
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.graph import Node
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule, and_others, same_in

_NEEDED = {"GRU": "hidden_size", "LSTM": "hidden_size", "RegexFullMatch": "pattern", "RNN": "hidden_size"}


def check(context: Context) -> Iterator[Offence]:
    for call in context.calls:
        if not call.node.is_op(*_NEEDED, "LRN") or call.home not in context.called:
            continue
        needed = _NEEDED.get(call.node.op_type)
        if needed and needed not in dict(call.attributes):
            message = f"{and_others(call.nodes)}: {context.target.name} needs the attribute {quote(needed)}"
            yield Offence(message, call.node.site, call.node.subject, same_in(call.nodes[1:]))
        elif nodes := [node for node in call.nodes if node.attribute("layout") == 1]:
            yield _refused(context, nodes, "layout", "layout = 1, with the batch first")
        elif nodes := [node for node in call.nodes if _is_even(node.attribute("size"))]:
            yield _refused(context, nodes, "size", "an even size")


def _is_even(value: object) -> bool:
    return isinstance(value, int) and value % 2 == 0


def _refused(context: Context, nodes: list[Node], attribute: str, what: str) -> Offence:
    message = f"{and_others(nodes)}: {context.target.name} does not support {what}"
    return Offence(message, nodes[0].attribute_site(attribute), nodes[0].subject, same_in(nodes[1:]))


RULE = Rule(RulePage("unsupported-attribute", Severity.WARNING, __doc__), check)
