"""What identifies a node apart from its name: its operator, its weights and its place in the graph.

Traits only guide the matching. What is reported is always compared in full.
"""

from collections.abc import Hashable

from onnx import AttributeProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Value
from lsp_server.model.index import Model
from lsp_server.model.protos import attribute_value
from lsp_server.model.values.stored import StoredTensor

_SAMPLE_ELEMENTS = 256
_PLAIN_ATTRIBUTES = frozenset(
    AttributeProto.AttributeType.Value(name + suffix)
    for name in ("INT", "FLOAT", "STRING")
    for suffix in ("", "S")
)


class Weights:
    """The stored tensors of one model. It makes no difference whether one is an initializer or a Constant."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.tensors: dict[Value, StoredTensor] = {}
        self.samples: dict[Value, int] = {}
        """For each, a hash of its type and first elements."""
        for value in model.values():
            checkpoint()
            if (proto := value.stored) is not None:
                self.tensors[value] = StoredTensor(model, proto)
                self.samples[value] = _sample(self.tensors[value])


def _sample(stored: StoredTensor) -> int:
    try:
        head = stored.data.read(0, min(stored.data.size, _SAMPLE_ELEMENTS))
    except OnnxLspError:
        return hash((stored.dtype, stored.shape))
    return hash((stored.dtype, stored.shape, tuple(head) if head.dtype.kind == "O" else head.tobytes()))


class Traits:
    """The traits of one graph's nodes, leaving out the Constant nodes."""

    def __init__(self, graph: Graph, weights: Weights) -> None:
        self.weights = weights
        in_order = dict.fromkeys([*graph.sorted_nodes, *graph.nodes])
        self.nodes = [node for node in in_order if not (node.outputs and node.outputs[0] in weights.tensors)]
        self.outline: dict[Node, int] = {}
        """Its operator, its attributes and the shapes of its weights."""
        self.content: dict[Node, int] = {}
        """Its outline and the values of its weights."""
        self.above: dict[Node, int] = {}
        """The outlines of all that it is computed from."""
        self.below: dict[Node, int] = {}
        """The outlines of all that is computed from it."""
        for node in self.nodes:
            checkpoint()
            self._describe(node)
        for node in reversed(self.nodes):
            checkpoint()
            self.below[node] = hash((self.outline[node], *map(self._readers, node.outputs)))

    def weights_of(self, node: Node) -> list[Value]:
        return [value for value in node.inputs if value is not None and value in self.weights.tensors]

    def has_parameters(self, node: Node) -> bool:
        """Whether it reads a weight that is too large to be a mere shape or factor."""
        return any(self.weights.tensors[value].size > 8 for value in self.weights_of(node))

    def _describe(self, node: Node) -> None:
        weights = self.weights_of(node)
        attributes = frozenset((each.name, plain_value(each)) for each in node.proto.attribute)
        shapes = tuple(self.weights.tensors[value].shape for value in weights)
        self.outline[node] = hash((node.function_key, attributes, shapes))
        self.content[node] = hash((self.outline[node], *(self.weights.samples[value] for value in weights)))
        self.above[node] = hash((self.outline[node], *map(self._origin, node.inputs)))

    def _origin(self, value: Value | None) -> Hashable:
        if value is None or value in self.weights.tensors:
            return None
        return (self.above.get(value.producer), value.site.slot) if value.producer else value.site.index

    def _readers(self, value: Value | None) -> Hashable:
        if value is None:
            return None
        uses = sorted((self.below.get(node, 0), slot) for node, slot in value.uses)
        return tuple(uses), tuple(site.index for site in value.returns)


def plain_value(attribute: AttributeProto) -> str | None:
    """The value of an attribute of numbers or strings, as a text in which NaN equals NaN."""
    return repr(attribute_value(attribute)) if attribute.type in _PLAIN_ATTRIBUTES else None
