"""What identifies a node apart from its name: its operator, its weights and its place in the graph.

Traits only guide the matching. What is reported is always compared in full.
"""

from collections import defaultdict
from collections.abc import Hashable

from onnx import AttributeProto

from lsp_server.base.work import checkpoint
from lsp_server.model.graph import Graph, Node, Use, Value
from lsp_server.model.matching import roles
from lsp_server.model.matching.plain import Passed, PlainModel
from lsp_server.model.protos import attribute_value
from lsp_server.model.values.quantization import quantization_of

_PLAIN_ATTRIBUTES = frozenset(
    AttributeProto.AttributeType.Value(name + suffix)
    for name in ("INT", "FLOAT", "STRING")
    for suffix in ("", "S")
)


class Traits:
    """The traits of one graph's nodes, leaving out the Constant nodes and the `passed` ones.

    With `is_loose`, a node and its quantized version have the same traits, but for their weights' values.
    """

    def __init__(self, graph: Graph, plain: PlainModel, passed: Passed, is_loose: bool) -> None:
        self.plain = plain
        self._is_loose = is_loose
        self.nodes = [node for node in plain.nodes_of(graph) if node not in passed]
        self.inputs: dict[Node, list[Value | None]] = {}
        self.uses: defaultdict[Value | None, list[Use]] = defaultdict(list)
        self._returns: defaultdict[Value | None, list[int]] = defaultdict(list)
        self.operator: dict[Node, Hashable] = {}
        self.outline: dict[Node, int] = {}
        """Its operator, its attributes and the shapes of its weights."""
        self.content: dict[Node, int] = {}
        """Its outline and the values of its weights."""
        self.above: dict[Node, int] = {}
        """The outlines of all that it is computed from."""
        self.below: dict[Node, int] = {}
        """The outlines of all that is computed from it."""
        for index, value in enumerate(graph.outputs):
            self._returns[plain.source(value, passed)].append(index)
        for node in self.nodes:
            checkpoint()
            # A bias may be an operand in one model and a node of its own in the other.
            count = 2 if is_loose and roles.is_product(node) else None
            self.inputs[node] = plain.operands(node, passed)[:count]
            for slot, value in enumerate(self.inputs[node]):
                self.uses[value].append(Use(node, slot))
            self._describe(node)
        for node in reversed(self.nodes):
            checkpoint()
            self.below[node] = hash((self.outline[node], *map(self._readers, node.outputs)))

    def weights_of(self, node: Node) -> list[Value]:
        return [value for value in self.inputs[node] if value is not None and value in self.plain.tensors]

    def has_parameters(self, node: Node) -> bool:
        """Whether it reads a weight that is too large to be a mere shape or factor."""
        return any(self.plain.tensors[value].size > 8 for value in self.weights_of(node))

    def parents(self, node: Node) -> list[Node]:
        return list(dict.fromkeys(value.producer for value in self.inputs[node] if value and value.producer))

    def consumers(self, value: Value) -> list[Node]:
        return list(dict.fromkeys(use.node for use in self.uses[value]))

    def _describe(self, node: Node) -> None:
        weights = self.weights_of(node)
        self.operator[node] = roles.plain_operator(node) if self._is_loose else node.function_key
        # Quantized operators other than convolutions have attributes of their own.
        is_bare = self._is_loose and roles.family(node) != "Conv"
        attributes = frozenset((each.name, plain_value(each)) for each in node.proto.attribute if not is_bare)
        self.outline[node] = hash((self.operator[node], attributes, *map(self._shape, weights)))
        self.content[node] = hash((self.outline[node], *(self.plain.samples[value] for value in weights)))
        self.above[node] = hash((self.outline[node], *map(self._origin, self.inputs[node])))

    def _shape(self, weight: Value) -> tuple[int, ...]:
        shape = self.plain.tensors[weight].shape
        if not self._is_loose:
            return shape
        quantization = quantization_of(self.plain.model, weight)
        return tuple(sorted((quantization and quantization.real_shape) or shape))

    def _origin(self, value: Value | None) -> Hashable:
        if value is None or value in self.plain.tensors:
            return None
        return (self.above.get(value.producer), value.site.slot) if value.producer else value.site.index

    def _readers(self, value: Value | None) -> Hashable:
        if value is None:
            return None
        uses = sorted((self.below.get(node, 0), slot) for node, slot in self.uses[value])
        return tuple(uses), tuple(self._returns.get(value, ()))


def plain_value(attribute: AttributeProto) -> str | None:
    """The value of an attribute of numbers or strings, as a text in which NaN equals NaN."""
    return repr(attribute_value(attribute)) if attribute.type in _PLAIN_ATTRIBUTES else None
