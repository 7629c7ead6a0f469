"""Does in one node, with stored sizes, what a chain of nodes does that only give a tensor other shapes."""

from collections.abc import Callable
from functools import partial

from lsp_server.model.graph import Node, Value
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.passes.simplifying.sweep import Sweep
from lsp_server.shapes.types import PartialShape

_RESHAPING = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")
_LONGEST_CHAIN = 16

_Recipe = Callable[[Draft], Tensor]


def shorten_reshapes(sweep: Sweep) -> None:
    for node in reversed(list(sweep.nodes(*_RESHAPING, "Transpose"))):
        if node in sweep.taken or not _keeps_order(sweep, node) or not (result := node.outputs[0]):
            continue
        chain = _chain_up_to(sweep, node)
        for start in range(len(chain)):
            if recipe := _recipe(sweep, chain[start:], result):
                title = "Reshape chain" if chain[start] is not node else "computed shape"
                with sweep.trying(title, node):
                    draft = sweep.draft(title, chain[start:])
                    draft.finish({result: recipe(draft)})
                    sweep.add(draft)
                break


def _keeps_order(sweep: Sweep, node: Node) -> bool:
    """A Transpose does if it moves only axes of size 1."""
    if node.input(0) is None or len(node.outputs) != 1:
        return False
    if not node.is_op("Transpose"):
        return node.is_op(*_RESHAPING)
    shape, order = sweep.facts.type_of(node.input(0)).shape, node.attribute("perm")
    if shape is None or not isinstance(order, list) or sorted(order) != list(range(len(shape))):
        return False
    moved = [axis for axis in order if shape[axis] != 1]
    return moved == sorted(moved)


def _chain_up_to(sweep: Sweep, last: Node) -> list[Node]:
    chain = [last]
    while len(chain) < _LONGEST_CHAIN and (value := chain[0].input(0)) and (node := value.producer):
        is_private = node.graph is last.graph and len(value.uses) == 1 and sweep.is_only_for(value, chain)
        if not is_private or node in sweep.taken or not _keeps_order(sweep, node):
            break
        chain.insert(0, node)
    return chain


def _recipe(sweep: Sweep, chain: list[Node], result: Value) -> _Recipe | None:
    """None where nothing simpler is proven to give the same shape."""
    facts, last, source = sweep.facts, chain[-1], chain[0].input(0)
    assert source is not None
    before, after = facts.type_of(source).shape, facts.type_of(result).shape
    is_computed = last.is_op("Reshape") and (sizes := last.input(1)) and sizes.stored is None
    if after is None or None in after or not (len(chain) > 1 or is_computed):
        return None
    if before == after:
        return lambda draft: draft.tensor(source)
    if before is not None and len(chain) > 1:
        if axes := _added_axes(before, after):
            return partial(_node, "Unsqueeze", source, axes=axes)
        if axes := _added_axes(after, before):
            return partial(_node, "Squeeze", source, axes=axes)
    asked = facts.type_of(last.input(1)).values if last.is_op("Reshape") else None
    open_axis = asked.index(-1) if asked and -1 in asked else None
    target = _stored_target(before or (), after, open_axis)
    return None if target is None else partial(_node, "Reshape", source, shape=target)


def _node(op_type: str, source: Value, draft: Draft, **keywords: list[int]) -> Tensor:
    return draft.op(op_type, source, **keywords)


def _added_axes(short: PartialShape, long: PartialShape) -> list[int] | None:
    """The places of the axes of size 1 that make `long` of `short`."""
    axes: list[int] = []
    for axis, size in enumerate(long):
        if short[axis - len(axes) :][:1] != (size,):
            axes.append(axis)
    return axes if len(axes) == len(long) - len(short) and all(long[axis] == 1 for axis in axes) else None


def _stored_target(before: PartialShape, after: PartialShape, open_axis: int | None) -> list[int] | None:
    """Sizes for Reshape, in which 0 copies an axis and -1 takes the rest.

    A -1 fails beside an empty axis. So it stands beside a copied one only at `open_axis`, where it stood.
    """
    if 0 in after:
        return None
    target = [
        size if isinstance(size, int) else 0 if before[axis : axis + 1] == (size,) else -1
        for axis, size in enumerate(after)
    ]
    is_safe = -1 not in target or 0 not in target or target.index(-1) == open_axis
    return target if target.count(-1) <= 1 and is_safe else None
