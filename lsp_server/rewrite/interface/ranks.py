"""An input that gains or loses axes makes a node's numbers for axes mean other ones."""

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import quote
from lsp_server.model.graph import Node
from lsp_server.model.index import Model
from lsp_server.operators.signatures import default_of, standard_signature_of
from lsp_server.rewrite.freeing.rows.computing import BROADCASTING, ONE_BY_ONE
from lsp_server.shapes import Inference
from lsp_server.shapes.types import innermost

_ANY_RANK = frozenset(ONE_BY_ONE.split())
_FROM_THE_END = frozenset({*BROADCASTING.split(), "MatMul", "Trilu"})


def refuse_shifted_axes(model: Model, before: Inference, resized: Model, after: Inference) -> None:
    """The two models differ only in what they declare."""
    for old, new in zip(model.nodes(), resized.nodes(), strict=True):
        for was, now in zip(old.inputs, new.inputs, strict=True):
            first, second = innermost(before.type_of(was)).shape, innermost(after.type_of(now)).shape
            if now is None or first is None or second is None or len(first) == len(second):
                continue
            pairs = zip(reversed(first), reversed(second), strict=False)
            has_same_end = all(a == b for a, b in pairs if isinstance(a, int) and isinstance(b, int))
            if not _takes_any_rank(new, after) and not (has_same_end and _counts_from_the_end(new, after)):
                raise OnnxLspError(
                    f"Refused: {new.label} may work along other axes once {quote(now.name)} is "
                    f"{after.type_of(now)} and not {before.type_of(was)}"
                )


def _takes_any_rank(node: Node, inference: Inference) -> bool:
    if not node.is_op("Reshape"):
        return node.is_op(*_ANY_RANK)
    target = innermost(inference.type_of(node.input(1))).values
    return target is not None and not {0, None}.intersection(target)


def _counts_from_the_end(node: Node, inference: Inference) -> bool:
    if (signature := standard_signature_of(node)) is None:
        return False
    if "axis" in signature.attributes:
        default = default_of(signature, "axis")
        return node.integer("axis", default.i if default else 0) < 0
    slot = signature.input_slot("axes")
    axes = node.attribute("axes") if slot is None else innermost(inference.type_of(node.input(slot))).values
    if axes:
        return all(isinstance(axis, int) and axis < 0 for axis in axes)
    return node.is_op(*_FROM_THE_END) and node.attribute("broadcast") is None
