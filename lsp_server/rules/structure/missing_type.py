"""An input or an output of the model has no type, or its element type is not one that ONNX defines.

onnxruntime refuses such a model. The one exception is an output with no type at all, which it infers; that is
a warning, since onnx's checker rejects it. A type without a shape is fine and means any rank.

```onnx
net (x) => (float[4] y)  # error: missing-type
{
  y = Relu (x)
}
```
"""

from collections.abc import Iterator

from onnx import TypeProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import quote
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.protos import text_of
from lsp_server.model.sites import MAIN, Part, Site
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    graph = context.model.proto.graph
    for part, noun, entries in ((Part.INPUT, "Input", graph.input), (Part.OUTPUT, "Output", graph.output)):
        for index, entry in enumerate(entries):
            if not (fault := _fault(entry.type)):
                continue
            name = text_of(entry.name)
            value = context.model.main.values.get(name)
            has_source = part is Part.OUTPUT or (value is not None and value.initializer is not None)
            is_inferred = has_source and entry.type.WhichOneof("value") is None
            severity = Severity.WARNING if is_inferred else None
            yield Offence(
                f"{noun} {quote(name)} {fault}", Site((MAIN,), part, index), name, severity=severity
            )


def _fault(declared: TypeProto) -> str | None:
    if declared.WhichOneof("value") is None:
        return "has no type"
    dtype = declared.tensor_type.elem_type
    if not declared.HasField("tensor_type") or dtype_name(dtype):
        return None
    return f"has the element type {dtype}, which ONNX does not define" if dtype else "has no element type"


RULE = Rule(RulePage("missing-type", Severity.ERROR, __doc__), check)
