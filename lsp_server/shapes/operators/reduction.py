"""Operators that sum up axes, and the losses."""

from functools import reduce

from lsp_server.model import dtypes
from lsp_server.shapes import folding
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.faults import Undecided
from lsp_server.shapes.operators.indexing import require_indices
from lsp_server.shapes.requirements import require_axis, require_rank_from, require_shape
from lsp_server.shapes.types import PartialShape, Shape

_FOLDED = {"ReduceProd": "Mul", "ReduceSum": "Add", "ReduceMin": "Min", "ReduceMax": "Max"}


def _keeps_axes(call: Call) -> bool:
    return call.integer("keepdims", 1) == 1


def _without_axes(call: Call, shape: Shape, axes: list[int]) -> Shape:
    reduced = {require_axis(axis, len(shape)) for axis in axes}
    if _keeps_axes(call):
        return tuple(1 if axis in reduced else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in reduced)


def _give_up_on_empty_input(call: Call) -> None:
    """For an empty tensor, older releases overlook negative axes and noop_with_empty_axes."""
    if 0 in (call.known_shape(0) or ()) and call.scope.target.release < (1, 32):
        raise Undecided


def _reduced_shape(call: Call) -> PartialShape:
    _give_up_on_empty_input(call)
    try:
        axes = call.axes(1)
    except Undecided:
        if not _keeps_axes(call):
            raise
        return tuple(1 if size == 1 else None for size in call.shape(0))
    if axes:
        # onnxruntime lets a scalar be reduced along the axis that it would have as a vector.
        return _without_axes(call, call.shape(0), axes) if call.shape(0) or axes not in ([0], [-1]) else ()
    if call.integer("noop_with_empty_axes", 0) == 1:
        return call.shape(0)
    return (1,) * len(call.shape(0)) if _keeps_axes(call) else ()


def _reduce(call: Call) -> Output:
    tensor, shape, op_type = call.tensor(0), _reduced_shape(call), _FOLDED.get(call.node.op_type)
    if not (
        op_type and tensor.values and tensor.dtype in dtypes.INTEGERS and all(size == 1 for size in shape)
    ):
        return shape
    total = reduce(
        lambda left, right: folding.compute(call.facts, op_type, tensor.dtype, left, right), tensor.values
    )
    return folding.of_elements(tensor.dtype, shape, [total])


def _arg_extreme(call: Call) -> Output:
    _give_up_on_empty_input(call)
    return _without_axes(call, call.shape(0), [call.integer("axis", 0)])


def _loss(call: Call) -> list[Output]:
    batch, _, *rest = shape = require_rank_from(call, 0, 2)
    require_shape(call, 1, (batch, *rest))
    if "ignore_index" not in call.attributes:
        require_indices(call, shape[1], 1)
        if weights := call.known_shape(2):
            require_indices(call, weights[0], 0, table=2)
    # onnxruntime looks up only the weights of the classes that occur.
    require_shape(call, 2, (None,))
    return [(batch, *rest) if call.text("reduction", "mean") == "none" else (), shape]


RULES: dict[str, Rule] = {
    "ArgMax ArgMin": _arg_extreme,
    "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss": _loss,
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "ReduceSumSquare": _reduce,
}
