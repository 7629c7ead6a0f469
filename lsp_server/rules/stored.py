"""Every tensor whose values the model stores: initializers, and tensors in attributes."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from numpy.typing import NDArray
from onnx import AttributeProto, SparseTensorProto, TensorProto

from lsp_server.base.diagnostics import Severity
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.records import new_tuple
from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model import dtypes, limits
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import constant_tensor
from lsp_server.model.sites import Part, Site
from lsp_server.model.skeleton import DEFER_OVER_BYTES
from lsp_server.model.tensor_data import TensorData
from lsp_server.rules.call_groups import CallGroup

_TENSOR_ATTRIBUTES = (AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR)


class Stored(NamedTuple):
    tensor: TensorProto
    shape: tuple[int, ...]
    site: Site
    name: str
    value: Value | None
    """The value that holds these elements: the initializer, or a Constant's or ConstantOfShape's output."""
    sparse: SparseTensorProto | None = None
    """The sparse tensor whose values or indices `tensor` is."""

    @property
    def label(self) -> str:
        """How messages name it."""
        if self.sparse is None:
            return quote(self.name)
        return f"The {'value' if self.value else 'index'} list of the sparse tensor {quote(self.name)}"

    @property
    def has_sound_header(self) -> bool:
        """Whether its element type and shape say how much data it needs."""
        is_shaped = len(self.shape) <= limits.RANK.most and min(self.shape, default=0) >= 0
        return is_shaped and dtypes.dtype_name(self.tensor.data_type) is not None

    @property
    def is_plainly_intact(self) -> bool:
        """True of the thousands of small raw constants that exporters write."""
        tensor, shape = self.tensor, self.shape
        if self.sparse or tensor.data_location or len(shape) > limits.RANK.most or (shape and min(shape) < 0):
            return False
        bits = math.prod(shape) * (dtypes.element_bits(tensor.data_type) or 0)
        return 0 < bits <= 8 * DEFER_OVER_BYTES and bits == 8 * len(tensor.raw_data)

    @property
    def severity_of_damage(self) -> Severity:
        """onnxruntime drops a tensor that nothing reads before it looks at the data."""
        value = self.value
        is_dropped = value is not None and not (value.uses or value.returns or value.is_input)
        return Severity.WARNING if is_dropped else Severity.ERROR


def worst_severity(damaged: list[Stored]) -> Severity:
    is_fatal = any(stored.severity_of_damage is Severity.ERROR for stored in damaged)
    return Severity.ERROR if is_fatal else Severity.WARNING


def find_stored(model: Model, calls: list[CallGroup]) -> list[Stored]:
    found: list[Stored] = []
    for graph in model.graphs.values():
        for value in graph.initializers:
            checkpoint()
            found += _parts(value.initializer, value.site, value.name, value)
    for call in calls:
        is_constant = call.node.is_op("Constant")
        for slot, (_, kind) in enumerate(call.attributes):
            if is_constant or kind in _TENSOR_ATTRIBUTES:
                for node in call.nodes:
                    checkpoint()
                    found += _in_attribute(node, slot)
    return found


def _in_attribute(node: Node, slot: int) -> list[Stored]:
    site = new_tuple(Site, (node.graph.path, Part.ATTRIBUTE, node.index, slot))
    output = node.outputs[0] if node.outputs and node.is_op("Constant", "ConstantOfShape") else None
    tensor = constant_tensor(node.attribute_protos[slot])
    return _parts(tensor, site, output.name if output else node.subject, output)


def _parts(
    tensor: TensorProto | SparseTensorProto | None, site: Site, name: str, value: Value | None
) -> list[Stored]:
    if not isinstance(tensor, SparseTensorProto):
        return [] if tensor is None else [Stored(tensor, tuple(tensor.dims[:]), site, name, value)]
    parts = [(tensor.values, value), (tensor.indices, None)][: 1 + tensor.HasField("indices")]
    return [Stored(part, tuple(part.dims), site, name, holder, tensor) for part, holder in parts]


def readable_chunks(model: Model, tensor: TensorProto) -> Iterator[NDArray[Any]]:
    """The elements, a part at a time and as far as they can be read. Why not is for other rules to say."""
    if len(tensor.dims) <= limits.RANK.most:
        with suppress(OnnxLspError):
            yield from TensorData(model, tensor).chunks()
