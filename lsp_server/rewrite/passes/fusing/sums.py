"""Where a chain of Add may become a Sum.

onnxruntime's fusions look for Add and do not know Sum: a bias after MatMul or Conv, the residual before a
normalization, the embeddings of a transformer, the mask before a Softmax. They are many, and each release
adds some. So a chain is joined only between operators that are known to take part in none.
"""

from collections.abc import Iterator, Sequence

from lsp_server.model.graph import Node
from lsp_server.model.reachability import reach
from lsp_server.rewrite.drafting.facts import Refusal

_CURVES = (
    *("Abs", "Clip", "Cos", "Elu", "Exp", "LeakyRelu", "Log", "Neg"),
    *("Relu", "Selu", "Sigmoid", "Sin", "Softplus", "Sqrt", "Tanh"),
)
_BEFORE = (*_CURVES, "Add", "Sum", "Concat", "Constant", "Gelu", "Softmax")
_AFTER = (*_CURVES, "Add", "Sum", "Concat", "Conv", "Gemm", "MatMul")


class SumGuard:
    """Judges all additions that touch each other as one, since a fusion may take in several."""

    def __init__(self) -> None:
        self._obstacles: dict[Node, str | None] = {}

    def __call__(self, nodes: Sequence[Node]) -> None:
        if nodes[0] not in self._obstacles:
            chain = reach(nodes, _adjoining_additions)
            obstacle = next((reason for node in chain for reason in _obstacles(node)), None)
            self._obstacles |= dict.fromkeys(chain, obstacle)
        if obstacle := self._obstacles[nodes[0]]:
            raise Refusal(f"a Sum could stop onnxruntime from {obstacle}")


def _adjoining_additions(node: Node) -> list[Node]:
    return [other for other in (*node.parents, *node.children) if other.is_op("Add", "Sum")]


def _obstacles(node: Node) -> Iterator[str]:
    others = [other for other in node.parents if not other.is_op(*_BEFORE)]
    others += [other for other in node.children if not other.is_op(*_AFTER)]
    if others:
        yield "fusing an Add with its neighbours"
    ends = filter(None, (*node.inputs, *node.outputs))
    if node.graph.is_function and any(value.is_input or value.returns for value in ends):
        yield "fusing an Add with the callers of its function"
    if all(value and value.stored is not None for value in node.inputs):
        yield "adding two constants in advance"
