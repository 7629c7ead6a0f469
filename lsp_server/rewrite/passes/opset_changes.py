"""How operators changed between opsets, besides attributes that became inputs of the same name."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from lsp_server.base.wording import quote
from lsp_server.model.protos import attribute_value, text_of
from lsp_server.operators.signatures import Signature, default_of
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.passes.arguments import is_last_axis


class Upgrade:
    """One node on its way to the target opset. Adapters edit its parts, in the order of their opsets."""

    def __init__(self, draft: Draft, signature: Signature) -> None:
        self.draft = draft
        self.node = node = draft.root
        self.op_type = node.op_type
        self.inputs: list[Any] = list(node.inputs)
        self.keywords: dict[str, Any] = {
            text_of(each.name): attribute_value(each) for each in node.proto.attribute
        }
        self.then: Callable[[Tensor], Tensor] = lambda output: output
        self._signature = signature

    def given(self, name: str) -> Any:
        """An attribute's value, or the default that it had at the old opset."""
        default = default_of(self._signature, name)
        return self.keywords.get(name, attribute_value(default) if default else None)


def _dropping(*names: str) -> Callable[[Upgrade], None]:
    """For attributes that were only hints."""

    def adapt(change: Upgrade) -> None:
        for name in names:
            change.keywords.pop(name, None)

    return adapt


def _numpy_broadcasting(change: Upgrade) -> None:
    axis, facts = change.keywords.pop("axis", None), change.draft.facts
    if change.keywords.pop("broadcast", 0) and axis is not None:
        rank = facts.rank(change.inputs[1])
        if missing := list(range(rank, facts.rank(change.inputs[0]) - axis)):
            change.inputs[1] = change.draft.op("Unsqueeze", change.inputs[1], axes=missing)


def _inference_only(change: Upgrade) -> None:
    if not change.keywords.pop("is_test", 0):
        raise Refusal("it is in training mode")


def _slope_per_channel(change: Upgrade) -> None:
    facts = change.draft.facts
    if facts.rank(change.inputs[1]) == 1 and (missing := list(range(1, facts.rank(change.inputs[0]) - 1))):
        change.inputs[1] = change.draft.op("Unsqueeze", change.inputs[1], axes=missing)


def _spatial_only(change: Upgrade) -> None:
    if not change.keywords.pop("spatial", 1):
        raise Refusal("later opsets have no spatial=0")


def _no_training_outputs(change: Upgrade) -> None:
    if any(change.node.outputs[1:]):
        raise Refusal("it is in training mode, whose outputs changed")


def _one_axis(change: Upgrade) -> None:
    """Before opset 13, Softmax worked on all axes from `axis` on, as if they were one."""
    draft, source, axis = change.draft, change.inputs[0], change.given("axis")
    change.keywords["axis"] = -1
    if not is_last_axis(draft.facts, source, axis):
        change.inputs[0] = draft.op("Flatten", source, axis=axis)
        keeps_zeros = 1 if draft.opset >= 14 else None
        change.then = lambda flat: draft.op("Reshape", flat, draft.op("Shape", source), allowzero=keeps_zeros)


def _to_resize(change: Upgrade) -> None:
    change.op_type = "Resize"
    if "scales" in change.keywords:
        change.inputs.append(change.keywords.pop("scales"))


def _resize_coordinates(change: Upgrade) -> None:
    source, scales = change.inputs
    change.inputs = [source, None if change.draft.opset >= 13 else (), scales]
    change.keywords["coordinate_transformation_mode"] = "asymmetric"
    if change.given("mode") != "nearest":
        return
    # onnxruntime rounded down where an axis grows, and up where it shrinks. Upsample could only grow.
    factors = (
        change.draft.facts.array(scales) if change.node.op_type == "Resize" and _is_stored(change) else None
    )
    shrinks = factors is not None and bool((factors < 1).any())
    if factors is not None and shrinks and (factors > 1).any():
        raise Refusal("it grows one axis and shrinks another, which no later nearest_mode reproduces")
    change.keywords["nearest_mode"] = "ceil" if shrinks else "floor"


def _is_stored(change: Upgrade) -> bool:
    return change.draft.facts.constant(change.inputs[-1]) is not None


def _known_coordinates(change: Upgrade) -> None:
    if change.given("coordinate_transformation_mode") == "tf_half_pixel_for_nn":
        raise Refusal("later opsets have no tf_half_pixel_for_nn")


def _renaming(op_type: str) -> Callable[[Upgrade], None]:
    return lambda change: setattr(change, "op_type", op_type)


def _pad_value(change: Upgrade) -> None:
    change.keywords["constant_value"] = change.keywords.pop("value", None) or None


def _clip_bounds(change: Upgrade) -> None:
    """Exporters wrote the largest float32 for a side without a bound, and it fits no narrower dtype."""
    for name in ("min", "max"):
        if abs(change.keywords.get(name, 0)) > 3.4e38:
            del change.keywords[name]


def _slice_axes(change: Upgrade) -> None:
    change.keywords.setdefault("axes", list(range(len(change.keywords.get("starts", ())))))


def _split_count(change: Upgrade) -> None:
    if "split" not in change.keywords and not any(change.inputs[1:]):
        change.keywords["num_outputs"] = len(change.node.outputs)


def _old_default(name: str, value: object) -> Callable[[Upgrade], None]:
    def adapt(change: Upgrade) -> None:
        change.keywords.setdefault(name, value)

    return adapt


def _sampling_mode(change: Upgrade) -> None:
    change.keywords["mode"] = change.given("mode").removeprefix("bi")


def _scale_per_channel(change: Upgrade) -> None:
    """Before opset 21, GroupNormalization had one scale and one bias for each group."""
    channels = change.draft.facts.shape(change.inputs[0])[1:2]
    if not channels or not isinstance(channels[0], int) or not (groups := change.given("num_groups")):
        raise Refusal(f"the number of channels of {quote(change.inputs[0].name)} is not known")
    indices = [channel * groups // channels[0] for channel in range(channels[0])]
    change.inputs[1:] = [change.draft.op("Gather", each, indices) for each in change.inputs[1:]]


def _lost_batch_axis(change: Upgrade) -> None:
    raise Refusal("its inputs lost their batch axis")


_OLD_BROADCASTERS = ("Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Greater", "Less")

# By operator, and then by the opset that brought the change.
ADAPTERS: Mapping[str, Mapping[int, Callable[[Upgrade], None]]] = MappingProxyType(
    {
        **{name: {7: _numpy_broadcasting} for name in _OLD_BROADCASTERS},
        **{name: {7: _dropping("output_sequence")} for name in ("RNN", "GRU", "LSTM")},
        **{name: {13: _one_axis} for name in ("Softmax", "LogSoftmax", "Hardmax")},
        "BatchNormalization": {7: _inference_only, 9: _spatial_only, 14: _no_training_outputs},
        "Clip": {11: _clip_bounds},
        "DFT": {20: _old_default("axis", 1)},
        "Dropout": {7: _inference_only},
        "Gemm": {7: _dropping("broadcast")},
        "GridSample": {20: _sampling_mode},
        "GroupNormalization": {21: _scale_per_channel},
        "Pad": {11: _pad_value},
        "PRelu": {7: _slope_per_channel},
        "Resize": {11: _resize_coordinates, 13: _known_coordinates},
        "RoiAlign": {16: _old_default("coordinate_transformation_mode", "output_half_pixel")},
        "Scan": {9: _lost_batch_axis},
        "Scatter": {11: _renaming("ScatterElements")},
        "Slice": {10: _slice_axes},
        "Split": {18: _split_count},
        "TopK": {10: lambda change: change.keywords.update(k=[change.given("k")])},
        "Upsample": {10: _to_resize, 11: _resize_coordinates},
    }
)
