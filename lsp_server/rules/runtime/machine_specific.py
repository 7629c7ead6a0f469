"""The model holds operators whose data layout was chosen for one processor.

onnxruntime writes them when it saves a model with all optimizations on, which is its default level. It pads
and reorders the weights in blocks as wide as that processor's vector registers. On a processor with another
width, or of another architecture, the file fails or gives wrong results, and no other runtime reads it. To
ship an optimized model, save it at `ORT_ENABLE_EXTENDED`. The setting `target = "none"` turns this rule off.

```onnx
<ir_version: 10, opset_import: ["" : 18, "com.microsoft.nchwc" : 1]>
net (float[1, 16, 8, 8] x) => (float[1, 16, 8, 8] y)
{
  blocks = com.microsoft.nchwc.ReorderInput (x)  # warning: machine-specific "tied to"
  y = com.microsoft.nchwc.ReorderOutput <channels = 16> (blocks)
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule, and_others

_DOMAIN = "com.microsoft.nchwc"


def check(context: Context) -> Iterator[Offence]:
    if nodes := [node for call in context.calls if call.node.domain == _DOMAIN for node in call.nodes]:
        message = (
            f"{and_others(nodes)}: the model is tied to the hardware of the machine on which onnxruntime "
            "optimized it, and may fail or give wrong results on another. Save it at ORT_ENABLE_EXTENDED"
        )
        yield Offence(message, nodes[0].site, _DOMAIN)


RULE = Rule(RulePage("machine-specific", Severity.WARNING, __doc__), check)
