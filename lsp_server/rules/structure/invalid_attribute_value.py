"""An attribute that picks one of a few choices has a value that is not among them.

This covers modes, padding schemes, directions and reductions, and the element type of a `Cast`. Spelling and
case count. onnxruntime does not refuse an unknown `reduction` of a scatter operator but silently does no
reduction, so that is a warning. So is a `nearest_mode` in another mode, which has no use for it, and the
`approximate` of a `Gelu` in a subgraph or a function, which is refused only when the node runs.

```onnx
net (float[1, 3, 8, 8] x) => (float[1, 3, 16, 16] y)
<float[4] scales = {1, 1, 2, 2}>
{
  y = Resize <mode = "bilinear"> (x, "", scales)  # error: invalid-attribute-value "'linear'"
}
```
"""

from collections.abc import Iterator

from onnx import AttributeProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.graph import Node
from lsp_server.model.sites import MAIN
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule

_NEWEST_OPSET = 28
_DIRECTIONS = "forward reverse bidirectional"
_SCATTER_REDUCTIONS = "none add mul max min"
_LOSS_REDUCTIONS = "none sum mean"
_PADDINGS = "NOTSET SAME_UPPER SAME_LOWER VALID"
# onnxruntime accepts each of these at every opset, although ONNX added some of them late.
_CHOICES = {
    ("BitShift", "direction"): "LEFT RIGHT",
    ("DepthToSpace", "mode"): "DCR CRD",
    ("Gelu", "approximate"): "none tanh",
    ("GridSample", "mode"): "linear nearest cubic",
    ("GridSample", "padding_mode"): "zeros border reflection",
    ("GRU", "direction"): _DIRECTIONS,
    ("LinearAttention", "update_rule"): "linear gated delta gated_delta",
    ("LSTM", "direction"): _DIRECTIONS,
    ("NegativeLogLikelihoodLoss", "reduction"): _LOSS_REDUCTIONS,
    ("Pad", "mode"): "constant reflect edge wrap",
    ("Resize", "coordinate_transformation_mode"): "half_pixel half_pixel_symmetric pytorch_half_pixel "
    "align_corners asymmetric tf_half_pixel_for_nn tf_crop_and_resize",
    ("Resize", "keep_aspect_ratio_policy"): "stretch not_larger not_smaller",
    ("Resize", "mode"): "nearest linear cubic",
    ("Resize", "nearest_mode"): "round_prefer_floor round_prefer_ceil floor ceil",
    ("RNN", "direction"): _DIRECTIONS,
    ("ScatterElements", "reduction"): _SCATTER_REDUCTIONS,
    ("ScatterND", "reduction"): _SCATTER_REDUCTIONS,
    ("SoftmaxCrossEntropyLoss", "reduction"): _LOSS_REDUCTIONS,
    ("TensorScatter", "mode"): "linear circular",
    ("TfIdfVectorizer", "mode"): "TF IDF TFIDF",
    ("Upsample", "mode"): "nearest linear",
}
_EMPTY_MEANS_DEFAULT = ("auto_pad", "nearest_mode")


def check(context: Context) -> Iterator[Offence]:
    for call in context.calls:
        # A version of an operator that is newer than our table may have gained choices.
        if call.signature is None or call.node.domain or call.signature.since > _NEWEST_OPSET:
            continue
        for name, kind in call.attributes:
            if name not in call.signature.attributes or call.signature.attributes[name].kind != kind:
                continue
            if kind == AttributeProto.STRING and (choices := _choices(call.node, name)):
                yield from _wrong_choices(call.nodes, name, choices)
            elif kind == AttributeProto.INT and name == "to":
                yield from _wrong_dtypes(call.nodes)


def _choices(node: Node, name: str) -> list[str]:
    if (node.op_type, name) == ("GridSample", "mode") and (node.opset or 0) < 20:
        return ["bilinear", "nearest", "bicubic"]
    return (_PADDINGS if name == "auto_pad" else _CHOICES.get((node.op_type, name), "")).split()


def _wrong_choices(nodes: list[Node], name: str, choices: list[str]) -> Iterator[Offence]:
    allowed = listed(list(map(quote, choices)), len(choices), "or")
    for node in nodes:
        checkpoint()
        value = node.attribute(name)
        if not isinstance(value, str) or value in choices or (not value and name in _EMPTY_MEANS_DEFAULT):
            continue
        message = f"The {quote(name)} of {node.label} must be {allowed}, but is {quote(value)}"
        is_ignored = name == "reduction" or (
            name == "nearest_mode" and node.attribute("mode", "nearest") != "nearest"
        )
        # Gelu looks at its attribute only when it runs, which one in a body may never do.
        may_not_run = node.is_op("Gelu") and node.graph.path != (MAIN,)
        severity = Severity.WARNING if is_ignored or may_not_run else None
        yield Offence(message, node.attribute_site(name), node.subject, (), severity, spoils=[node])


def _wrong_dtypes(nodes: list[Node]) -> Iterator[Offence]:
    for node in nodes:
        checkpoint()
        if isinstance(dtype := node.attribute("to"), int) and dtype_name(dtype) is None:
            message = f"{node.label} casts to element type {dtype}, which ONNX does not define"
            yield Offence(message, node.attribute_site("to"), node.subject, spoils=[node])


RULE = Rule(RulePage("invalid-attribute-value", Severity.ERROR, __doc__), check)
