"""Normalizations, whose scales and biases must fit the axes that they normalize."""

from contextlib import nullcontext

from onnx import TensorProto

from lsp_server.base.wording import plural
from lsp_server.model.declared_types import shape_text
from lsp_server.model.dtypes import known_dtype
from lsp_server.shapes.broadcasting import require_broadcast_to
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import product
from lsp_server.shapes.faults import Fault
from lsp_server.shapes.operators.elementwise import same_type
from lsp_server.shapes.requirements import (
    demanded_from,
    positive_attribute,
    require_axis,
    require_count,
    require_multiple,
    require_rank_from,
    require_shape,
)
from lsp_server.shapes.types import TensorType


def _batch(call: Call) -> list[Output]:
    if call.opset >= 14 and bool(call.integer("training_mode", 0)) == (len(call.node.outputs) == 1):
        reason = "it must have 3 when training_mode is 1, and 1 otherwise"
        raise Fault(f"have {plural(len(call.node.outputs), 'output')}", reason)
    shape = require_rank_from(call, 0, 1)
    channels = (shape[1:2] or (1,)) if call.integer("spatial", 1) else shape[1:]
    for slot in range(1, 5):
        require_shape(call, slot, channels)
    return [shape, *[channels] * 4]


def _instance(call: Call) -> Output:
    shape = require_rank_from(call, 0, 3)
    for slot in (1, 2):
        require_shape(call, slot, shape[1:2])
    return shape


def _group(call: Call) -> Output:
    shape, groups = require_rank_from(call, 0, 2), positive_attribute(call, "num_groups")
    require_multiple(call, shape[1], groups, f"divide the channels of {{0}} into {groups} groups")
    for slot in (1, 2):
        require_count(call, slot, shape[1] if call.opset >= 21 else groups, 1)
    return shape


def _layer(call: Call) -> list[Output]:
    # onnxruntime has these at every opset, so there may be no signature to give the dtypes.
    dtype = call.tensor(0 if call.node.op_type == "LayerNormalization" and call.opset >= 17 else 1).dtype
    stash = known_dtype(call.integer("stash_type", TensorProto.FLOAT))
    if (shape := call.known_shape(0)) is None:
        return [TensorType(dtype), TensorType(stash), TensorType(stash)]
    axis = require_axis(call.integer("axis", -1), len(shape))
    for slot in (1, 2):
        # Older releases took any scale with a value for each normalized element.
        given = call.known_shape(slot)
        could_be_flat = call.facts.equal(product(given or ()), product(shape[axis:])) is not False
        with demanded_from(call, (1, 24)) if could_be_flat and given != shape[axis:] else nullcontext():
            require_broadcast_to(call, slot, shape)
        if given is not None and not could_be_flat and call.scope.target.release < (1, 24):
            reason = f"{call.scope.target.name} needs a value for each of {shape_text(shape[axis:])}"
            call.warn(f"use {{{slot}}} with {{0}}", reason)
    statistics = TensorType(stash, (*shape[:axis], *[1] * (len(shape) - axis)))
    return [TensorType(dtype, shape), statistics, statistics]


def _mean_variance(call: Call) -> Output:
    axes, shape = call.integers("axes", ()), call.known_shape(0)
    if shape is not None and not all(-len(shape) <= axis < len(shape) for axis in axes):
        call.warn(f"use axes {shape_text(axes)} with {{0}}", f"it has {plural(len(shape), 'axis', 'axes')}")
    return same_type(call)


def _lp(call: Call) -> Output:
    require_axis(call.integer("axis", -1), len(call.shape(0)))
    return same_type(call)


RULES: dict[str, Rule] = {
    "BatchNormalization": _batch,
    "GroupNormalization": _group,
    "InstanceNormalization": _instance,
    "LayerNormalization RMSNormalization SimplifiedLayerNormalization": _layer,
    "LpNormalization": _lp,
    "LRN": same_type,
    "MeanVarianceNormalization": _mean_variance,
}
