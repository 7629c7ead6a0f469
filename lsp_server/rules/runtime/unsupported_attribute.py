"""A node's attributes are valid ONNX, but onnxruntime's kernel refuses them.

| Operator | onnxruntime needs |
|---|---|
| `RNN`, `GRU`, `LSTM` | `hidden_size` to be given, and `layout` to be 0: the sequence comes first |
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
from lsp_server.rules.rule import Context, Offence, Rule, and_others, same_in
from lsp_server.rules.runtime_table import runtime_versions

_NEEDED = {"GRU": "hidden_size", "LSTM": "hidden_size", "RegexFullMatch": "pattern", "RNN": "hidden_size"}


def check(context: Context) -> Iterator[Offence]:
    for call in context.calls:
        if not call.node.is_op(*_NEEDED) or call.home not in context.called:
            continue
        runtime, needed = runtime_versions().name, _NEEDED[call.node.op_type]
        if needed not in dict(call.attributes):
            message = f"{and_others(call.nodes)}: {runtime} needs the attribute {quote(needed)}"
            yield Offence(message, call.node.site, call.node.subject, same_in(call.nodes[1:]))
        elif nodes := [node for node in call.nodes if node.attribute("layout") == 1]:
            message = f"{and_others(nodes)}: {runtime} does not support layout = 1, with the batch first"
            yield Offence(message, nodes[0].attribute_site("layout"), nodes[0].subject, same_in(nodes[1:]))


RULE = Rule(RulePage("unsupported-attribute", Severity.WARNING, __doc__), check)
