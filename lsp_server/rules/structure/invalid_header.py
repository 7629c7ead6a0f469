"""The model's header breaks the specification.

| Fault | onnxruntime | Severity |
|---|---|---|
| No IR version | Refuses the model | error |
| One domain is imported at two versions | Takes the last | warning |
| The main graph has no name | Runs it, but onnx's checker rejects it | warning |
| Below IR version 4, an initializer is not also an input | Runs it, but onnx's checker rejects it | warning |

```onnx
<ir_version: 10, opset_import: ["" : 17, "ai.onnx" : 18]>  # warning: invalid-header "both 17 and 18"
net (float[4] x) => (float[4] y)
{
  y = Relu (x)
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.model.index import Model
from lsp_server.model.interface import FIRST_IR_WITH_PLAIN_INITIALIZERS
from lsp_server.model.protos import domain_of
from lsp_server.model.sites import MAIN, MODEL_SITE, Part, Site
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    model, ir_version = context.model, context.model.proto.ir_version
    if not model.proto.HasField("ir_version"):
        yield Offence("The model states no IR version", MODEL_SITE, "ir_version", severity=Severity.ERROR)
    elif ir_version < FIRST_IR_WITH_PLAIN_INITIALIZERS and (
        names := [quote(each.name) for each in model.main.initializers if not each.is_input]
    ):
        message = (
            f"At IR version {ir_version} each initializer must also be an input, unlike {listed(names, 3)}"
        )
        yield Offence(f"{message}. Raise the IR version to 4", MODEL_SITE, "ir_version")
    if not model.main.name:
        yield Offence("The main graph has no name, which onnx's checker requires", model.main.site)
    yield from _conflicting_imports(model)


def _conflicting_imports(model: Model) -> Iterator[Offence]:
    for index, entry in enumerate(model.proto.opset_import):
        domain = domain_of(entry.domain)
        if entry.version != (last := model.opsets[domain]):
            name = domain or "ai.onnx"
            message = (
                f"The model imports {quote(name)} at both {entry.version} and {last}, and the last counts"
            )
            yield Offence(message, Site((MAIN,), Part.OPSET, index), name)


RULE = Rule(RulePage("invalid-header", Severity.WARNING, __doc__), check)
