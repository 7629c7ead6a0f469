"""An initializer is stored in the model, but nothing reads it.

It makes the file larger, and onnxruntime logs a warning about it on every load. It is often left over from
training or from an edit of the graph. A use inside a subgraph counts, and so does being an output.

```onnx
net (float[2] x) => (float[2] y)
<
  float[2] bias = {1, 2},
  float[2] old_bias = {3, 4}  # warning: unused-initializer
>
{
  y = Add (x, bias)
}
```

`onnx-lsp rewrite MODEL -o OUT --pass remove-unused` removes all of them.
"""

from collections.abc import Iterator

from onnx import GraphProto, TensorProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import byte_size, quote
from lsp_server.model import limits
from lsp_server.model.graph import Graph, Value
from lsp_server.model.index import Model
from lsp_server.model.sites import Site
from lsp_server.model.tensor_data import TensorData
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Offence, Rule
from lsp_server.shapes.inputs import is_meant_to_be_fed
from lsp_server.shapes.stored import stored_type


def check(context: Context) -> Iterator[Offence]:
    # The graphs that train a model read its initializers too, and they are not indexed.
    if context.model.proto.training_info:
        return
    meant = {undefined.meant for undefined in context.undefined}
    for graph in context.model.graphs.values():
        excused = _annotations(graph) | {value.name for value in graph.redefined}
        for value in graph.initializers:
            if not (value.uses or value.returns or value in meant or value.name in excused):
                message = f"Initializer {quote(value.name)}{_size(context.model, value)} is never used"
                yield Offence(message, value.site, value.name)


def _annotations(graph: Graph) -> set[str]:
    """The scales and zero points that the graph's quantization annotations name."""
    annotations = graph.proto.quantization_annotation if isinstance(graph.proto, GraphProto) else ()
    return {entry.value for annotation in annotations for entry in annotation.quant_parameter_tensor_names}


def _size(model: Model, value: Value) -> str:
    tensor = value.initializer
    if not isinstance(tensor, TensorProto) or len(tensor.dims) > limits.RANK.most:
        return ""
    return f" ({byte_size(TensorData(model, tensor).byte_count)})"


def fix(context: RepairContext, site: Site) -> Repair | None:
    value = context.model.value_at(site)
    # A subgraph takes its inputs by position, so none of them can go.
    if value is None or (value.is_input and value.graph.parent) or value.name in context.pinned_names:
        return None
    title = f"Remove the unused initializer {quote(value.name)}"
    assert value.initializer is not None
    is_fed = value.is_input and is_meant_to_be_fed(value, stored_type(context.model, value.initializer))
    return Repair(title, context.is_connected and not is_fed, lambda editor: editor.remove_initializer(value))


_FIXER = Fixer(fix, Stage.REMOVAL, "Remove all unused initializers")
RULE = Rule(RulePage("unused-initializer", Severity.WARNING, __doc__), check, fixer=_FIXER)
