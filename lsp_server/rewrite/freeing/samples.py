"""Whether a graph keeps the entries of an axis apart, as it must for the samples of a batch.

An example of size 1 does not show which of several axes of size 1 is the batch, and a wrong choice often
runs. It shows in what the nodes then do along that axis.
"""

from collections.abc import Container

from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.operators.signatures import standard_signature_of
from lsp_server.shapes import Expr, Inference, TensorType
from lsp_server.shapes.dims import exact_quotient, names_in, product
from lsp_server.shapes.types import PartialShape, innermost

_WITHOUT_AXES = ("Shape", "Size", "ZipMap")
_RECURRENT = ("LSTM", "GRU", "RNN")
_FROM_AXIS_ON = ("LayerNormalization", "RMSNormalization")
_FLATTENING_BEFORE_13 = ("Softmax", "LogSoftmax", "Hardmax")
_BATCH_FIRST = (
    *("Attention", "BatchNormalization", "GroupNormalization", "InstanceNormalization", "LRN"),
    *("MeanVarianceNormalization", "Resize", "RotaryEmbedding", "Upsample"),
)


def keeps_apart(node: Node, name: str, inference: Inference) -> bool:
    shapes = [innermost(inference.type_of(value)).shape or () for value in node.inputs]
    if node.op_type in _WITHOUT_AXES or not any(name in names_in(*shape) for shape in shapes):
        return True
    axes = [axis for axis, size in enumerate(shapes[0]) if name in names_in(size)]
    if axes and any(axis in _working_axes(node, len(shapes[0]), inference) for axis in axes):
        return False
    outputs = (inference.type_of(value) for value in node.outputs if value and (value.uses or value.returns))
    return all(_has_once(innermost(kind).shape, name) for kind in outputs)


def _has_once(shape: PartialShape | None, name: str) -> bool:
    """A sum over the axis leaves it out, and a broadcast against its twin has it twice."""
    if shape is None or None in shape:
        return False
    rest = exact_quotient(product(size for size in shape if size is not None), Expr(name))
    return rest is not None and name not in names_in(rest)


def _working_axes(node: Node, rank: int, inference: Inference) -> Container[int]:
    """The axes of its first input along which a node may combine or pick elements."""
    signature = standard_signature_of(node)
    if node.is_op("Flatten") or node.namesake:
        return ()
    if node.is_op(*_RECURRENT):
        return {0, 1, 2} - {0 if node.integer("layout") else 1}
    if node.is_op("Scan", "ReverseSequence"):
        return range(rank)
    if node.is_op("Trilu"):
        return rank - 2, rank - 1
    if node.is_op("CumSum", "CumProd"):
        given = inference.type_of(node.input(1))
        axis = given.values[0] if isinstance(given, TensorType) and given.values else None
        return [axis % rank] if isinstance(axis, int) else range(rank)
    if signature is None or node.is_op(*_BATCH_FIRST) or "kernel_shape" in signature.attributes:
        return range(1, rank)
    if (attribute := signature.attributes.get("axis")) is None:
        return ()
    first = node.integer("axis", attribute.default.i if attribute.default else 0) % rank
    is_onward = node.is_op(*_FROM_AXIS_ON) or (node.is_op(*_FLATTENING_BEFORE_13) and signature.since < 13)
    return range(first, rank if is_onward else first + 1)


def strayed_batches(model: Model, inference: Inference, value: Value) -> dict[int, bool]:
    """The later axes of a value that hold an input's first, each with whether it is merged with more."""
    inputs = (innermost(inference.type_of(each)).shape or () for each in model.main.inputs)
    batches = names_in(*(dims[0] for dims in inputs if len(dims) > 1))
    shape = innermost(inference.type_of(value)).shape or ()
    return {
        axis: size != Expr(name)
        for axis, size in enumerate(shape[1:], 1)
        for name in batches & names_in(size)
    }
