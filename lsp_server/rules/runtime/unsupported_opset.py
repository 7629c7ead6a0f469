"""The model imports an opset that is newer than onnxruntime supports.

onnxruntime refuses the model even if no node uses the domain. `onnx.helper.make_model` imports the newest
opset of the installed onnx unless it is told otherwise, and that is often ahead of onnxruntime. Export at a
lower opset. The setting `target = "none"` turns this rule off.

```onnx
<ir_version: 10, opset_import: ["" : 99]>  # warning: unsupported-opset
net (float[4] x) => (float[4] y)
{
  y = Relu (x)
}
```
"""

from collections.abc import Iterator
from functools import partial

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.protos import domain_of
from lsp_server.model.sites import MAIN, Part, Site
from lsp_server.operators.target import Target
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    runtime = context.target
    for index, entry in enumerate(context.model.proto.opset_import):
        domain = domain_of(entry.domain)
        is_enough = partial(Target.supports_opset, domain=domain, opset=entry.version)
        if not is_enough(runtime):
            imported = f"opset {entry.version}" + (f" of {quote(domain)}" if domain else "")
            message = f"The model imports {imported}, but {runtime.name} supports only up to "
            message += f"{runtime.newest_opsets[domain]}{runtime.upgrade_advice(is_enough)}"
            yield Offence(message, Site((MAIN,), Part.OPSET, index), domain or "ai.onnx")


RULE = Rule(RulePage("unsupported-opset", Severity.WARNING, __doc__), check)
