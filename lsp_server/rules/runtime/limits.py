"""What onnxruntime's CPU kernels refuse, although they exist for the operator and its types."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from onnx import TensorProto

from lsp_server.base.environment import Release
from lsp_server.base.wording import listed, plural, quote
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes
from lsp_server.model.graph import Node
from lsp_server.operators.target import Target
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, and_others, same_in
from lsp_server.rules.runtime.dropped_branches import dropped_branches
from lsp_server.shapes import Inference, TensorType


class Limit(NamedTuple):
    what: str
    """Ends the sentence "onnxruntime does not support ..."."""
    attribute: str | None = None
    """The attribute at fault. None when it is an input."""


class _Demand(NamedTuple):
    """What a kernel wants of one attribute."""

    wanted: str
    accepts: Callable[[Any], bool]
    since: Release = (1, 0)
    """Older releases let any value pass."""


def _one_of(*choices: int | str, since: Release = (1, 0)) -> _Demand:
    names = [quote(choice) if isinstance(choice, str) else str(choice) for choice in choices]
    return _Demand(listed(names, len(names), "or"), choices.__contains__, since)


_ACTIVATIONS = frozenset(
    {"Relu", "Tanh", "Sigmoid", "Affine", "LeakyRelu", "ThresholdedRelu", "ScaledTanh", "HardSigmoid"}
    | {"Elu", "Softsign", "Softplus"}
)
_ANY_CASE = frozenset(map(str.lower, _ACTIVATIONS))
_POSITIVE = _Demand("values above 0", lambda value: value > 0)
_NOT_NEGATIVE = _Demand("values from 0", lambda value: value >= 0)
_RECURRENT_DEMANDS = {
    "layout": _Demand("0, with the sequence before the batch", lambda layout: layout == 0),
    "activations": _Demand("those that ONNX lists", lambda names: set(map(str.lower, names)) <= _ANY_CASE),
}
_CUMULATIVE_DEMANDS = dict.fromkeys(("exclusive", "reverse"), _one_of(0, 1, since=(1, 27)))
_PREDICTOR_DEMANDS = {
    "post_transform": _one_of("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT", since=(1, 23))
}
_DEMANDS: dict[str, dict[str, _Demand]] = {
    **dict.fromkeys(("GRU", "LSTM"), _RECURRENT_DEMANDS),
    "RNN": _RECURRENT_DEMANDS | {"activations": _Demand("those that ONNX lists", _ACTIVATIONS.issuperset)},
    **dict.fromkeys(("CumSum", "CumProd"), _CUMULATIVE_DEMANDS),
    **dict.fromkeys(
        ("LinearClassifier", "LinearRegressor", "SVMClassifier", "SVMRegressor"), _PREDICTOR_DEMANDS
    ),
    "GroupNormalization": {"stash_type": _Demand("a float type", dtypes.FLOATS.__contains__)},
    "LpNormalization": {"p": _one_of(1, 2)},
    "LRN": {
        "size": _Demand("odd sizes from 1", lambda size: size > 0 and size % 2 == 1),
        "alpha": _POSITIVE,
        "beta": _POSITIVE,
    },
    "MaxPool": {"storage_order": _one_of(0, 1, since=(1, 29))},
    "Mod": {"fmod": _one_of(0, 1)},
    "NonMaxSuppression": {"center_point_box": _one_of(0, 1)},
    "Normalizer": {"norm": _one_of("MAX", "L1", "L2")},
    "RandomNormal": {"scale": _NOT_NEGATIVE},
    "RandomNormalLike": {"scale": _NOT_NEGATIVE},
    "RoiAlign": {
        "mode": _Demand("'avg' or 'max'", lambda mode: mode.lower() in ("avg", "max")),
        "sampling_ratio": _NOT_NEGATIVE,
    },
}
_NEEDED = dict.fromkeys(("RNN", "GRU", "LSTM"), "hidden_size") | {"RegexFullMatch": "pattern"}
_BOUNDS = {
    "Clip": (("min", float("-inf")), ("max", float("inf"))),
    **dict.fromkeys(("RandomUniform", "RandomUniformLike"), (("low", 0.0), ("high", 1.0))),
}


def exceeded_limits(context: Context, target: Target) -> Iterator[tuple[Node, Limit]]:
    """At most one for each node."""
    dropped = dropped_branches(context, target)
    for call in context.calls:
        op_type, signature = call.node.op_type, call.signature
        is_limited = any(op_type in table for table in (_DEMANDS, _NEEDED, _BOUNDS, _FINDERS))
        if not (is_limited and signature and signature.schema and call.home in context.called):
            continue
        # An attribute of the wrong type has a rule of its own, and one that the call gives is not known.
        kinds = {name: entry.kind for name, entry in signature.attributes.items()}
        if call.references or any(kinds.get(name) != kind for name, kind in call.attributes):
            continue
        for node in call.nodes:
            checkpoint()
            limit = next(_of_attributes(node, target.release), None)
            if limit is None and op_type in _FINDERS:
                limit = _FINDERS[op_type](node, context.inference, target.release)
            if limit and node.graph not in dropped:
                yield node, limit


def limit_offences(context: Context, of_attributes: bool) -> Iterator[Offence]:
    refused: dict[Limit, list[Node]] = {}
    for node, limit in exceeded_limits(context, context.target):
        if (limit.attribute is not None) == of_attributes:
            refused.setdefault(limit, []).append(node)
    for limit, nodes in refused.items():
        message = f"{and_others(nodes)}: {context.target.name} does not support {limit.what}"
        site = nodes[0].attribute_site(limit.attribute) if limit.attribute else nodes[0].site
        yield Offence(message, site, nodes[0].subject, same_in(nodes[1:]))


def _of_attributes(node: Node, release: Release) -> Iterator[Limit]:
    if (needed := _NEEDED.get(node.op_type)) and node.attribute(needed) is None:
        yield Limit(f"{node.op_type} without the attribute {quote(needed)}", needed)
    for name, demand in _DEMANDS.get(node.op_type, {}).items():
        if (
            (value := node.attribute(name)) is not None
            and release >= demand.since
            and not demand.accepts(value)
        ):
            yield Limit(f"{name} = {_shown(value)}. It takes only {demand.wanted}", name)
    if bounds := _BOUNDS.get(node.op_type):
        (lower, _), (upper, _) = bounds
        least, most = (node.attribute(*bound) for bound in bounds)
        if least > most:
            yield Limit(f"{lower} = {least:g} above {upper} = {most:g}", lower)


def _shown(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:g}"
    return quote(value) if isinstance(value, str) else listed(list(map(_shown, value)))


def _tensor(node: Node, slot: int, inference: Inference) -> TensorType:
    return kind if isinstance(kind := inference.type_of(node.input(slot)), TensorType) else TensorType()


def _of_attention(node: Node, _: Inference, release: Release) -> Limit | None:
    """ONNX added the windows to opset 25 after onnxruntime had taken that opset up."""
    for name in ("left_window_size", "right_window_size") if release < (1, 32) else ():
        if node.attribute(name) is not None:
            return Limit(f"the attribute {quote(name)}. That needs onnxruntime 1.32", name)
    return None


def _of_convolution(node: Node, inference: Inference, _: Release) -> Limit | None:
    is_dilated = any(step != 1 for step in node.attribute("dilations", ()))
    if is_dilated and (padding := node.attribute("auto_pad")) in ("SAME_UPPER", "SAME_LOWER"):
        return Limit(f"dilations with auto_pad = {quote(padding)}. Give the pads", "auto_pad")
    zero_points = _tensor(node, 3, inference).shape if node.op_type == "ConvInteger" else None
    if any(isinstance(size, int) and size > 1 for size in zero_points or ()):
        return Limit("a zero point for each channel of the weights, only one for all")
    return None


def _of_recurrence(node: Node, inference: Inference, _: Release) -> Limit | None:
    is_double = _tensor(node, 0, inference).dtype == TensorProto.DOUBLE
    return Limit(f"{node.op_type} on float64, only on float32") if is_double else None


def _of_response_norm(node: Node, inference: Inference, _: Release) -> Limit | None:
    shape = _tensor(node, 0, inference).shape
    return None if shape is None or len(shape) == 4 else Limit(f"LRN on {_axes(len(shape))}, only on 4")


def _axes(rank: int) -> str:
    return plural(rank, "axis", "axes")


def _of_resizing(node: Node, inference: Inference, release: Release) -> Limit | None:
    mode, is_smoothed = node.attribute("mode", "nearest"), node.attribute("antialias")
    if is_smoothed and mode == "nearest":
        return Limit("antialias in the mode 'nearest'", "antialias")
    if node.attribute("exclude_outside") == 1 and mode != "cubic" and not is_smoothed:
        return Limit("exclude_outside, except in the mode 'cubic' or with antialias", "exclude_outside")
    if (scales := _scales(node, inference)) is None:
        return None
    if node.op_type == "Upsample" and min(scales, default=1) < 1:
        return Limit("Upsample with a scale below 1. Use Resize")
    if mode not in ("linear", "cubic"):
        return None
    ranks = (2, 3, 4, 5) if mode == "linear" else (2, 4)
    if len(scales) not in ranks:
        allowed = listed(list(map(str, ranks)), conjunction="or")
        return Limit(f"the mode {quote(mode)} on {_axes(len(scales))}, only on {allowed}")
    takes_channels_last = mode == "linear" or is_smoothed or (release >= (1, 22) and min(scales) >= 1)
    channels = (1, 3) if len(scales) == 4 and takes_channels_last else (1,)
    if len(scales) > 3 and (scales[0] != 1 or all(scales[axis] != 1 for axis in channels)):
        kept = "axis 0 and one of the axes 1 and 3" if len(channels) == 2 else "the axes 0 and 1"
        return Limit(f"these scales in the mode {quote(mode)}: {kept} must keep their size")
    return None


def _scales(node: Node, inference: Inference) -> list[float] | None:
    """One for each axis of the input, with 1 for those that are not known. None without a rank."""
    if (before := _tensor(node, 0, inference).shape) is None:
        return None
    after = inference.type_of(node.outputs[0] if node.outputs else None)
    given = node.attribute("scales") or _tensor(node, 1 if len(node.inputs) == 2 else 2, inference).values
    scales = dict(zip(node.attribute("axes", range(len(before))), given or (), strict=False))
    if not given and isinstance(after, TensorType):
        sizes = enumerate(zip(before, after.shape or (), strict=False))
        scales = {
            axis: new / old
            for axis, (old, new) in sizes
            if isinstance(old, int) and isinstance(new, int) and old
        }
    found = (scales.get(axis, scales.get(axis - len(before))) for axis in range(len(before)))
    return [scale if isinstance(scale, int | float) else 1 for scale in found]


_FINDERS: dict[str, Callable[[Node, Inference, Release], Limit | None]] = {
    **dict.fromkeys(("Conv", "ConvInteger", "QLinearConv"), _of_convolution),
    **dict.fromkeys(("GRU", "LSTM"), _of_recurrence),
    **dict.fromkeys(("Resize", "Upsample"), _of_resizing),
    "Attention": _of_attention,
    "LRN": _of_response_norm,
}
