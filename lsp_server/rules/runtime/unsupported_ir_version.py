"""The model's IR version is newer than onnxruntime can read.

`onnx.helper.make_model` stamps a model with the newest IR version of the installed onnx, which onnxruntime
may not know yet. Unless the model uses what that version added, such as a new element type, setting
`model.ir_version` to a lower number is enough. The setting `target = "none"` turns this rule off.

```onnx
<ir_version: 99, opset_import: ["" : 18]>  # warning: unsupported-ir-version
net (float[4] x) => (float[4] y)
{
  y = Relu (x)
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.model.sites import MODEL_SITE
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    runtime, version = context.target, context.model.proto.ir_version
    if version > runtime.newest_ir:
        message = (
            f"The model has IR version {version}, but {runtime.name} reads only up to {runtime.newest_ir}"
        )
        message += runtime.upgrade_advice(lambda newer: version <= newer.newest_ir)
        yield Offence(message, MODEL_SITE, "ir_version")


RULE = Rule(RulePage("unsupported-ir-version", Severity.WARNING, __doc__), check)
