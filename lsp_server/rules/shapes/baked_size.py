"""An input declares an axis dynamic, but the graph works at only one size of it.

Tracing exporters turn Python integers into constants, so a `Reshape`, a `Concat` or a mask keeps the size of
the example input. The model passes its test at that size and fails at any other.

```onnx
net (float[batch, 2, 3] x) => (float[1, 6] y) <int64[2] flat = {1, 6}>
{
  y = Reshape (x, flat)    # warning: baked-size "batch is 1"
}
```

Export again with the size read from the tensor, as in `x.view(x.shape[0], -1)`. In a `Reshape`, 0 copies an
axis of the input.

```onnx
net (float[batch, 2, 3] x) => (float[batch, 6] y) <int64[2] flat = {0, 6}>
{
  y = Reshape (x, flat)
}
```

If one size is all that you need, declare that size on the input.

Each dim is reported once, at the node that fixes it, or at an `If` whose branches both fix it. A mask counts
although it also broadcasts against size 1.

It is only an info for the channels of a convolution, for the heads of an attention cache, and when a few
neighbouring sizes work, as with a fixed feature map behind a stride. A longest sequence or a multiple of 32
is no finding: hover and `onnx-lsp shapes` show the condition.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.model.graph import Node, Value
from lsp_server.model.sites import Site
from lsp_server.rewrite.editor import Editor
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import Rule
from lsp_server.shapes import Dim, Expr, TensorType
from lsp_server.shapes.dims import exact_quotient, product
from lsp_server.shapes.faults import BAKED_SIZE
from lsp_server.shapes.polynomials import TooComplexError
from lsp_server.shapes.types import Shape


class _Freed(NamedTuple):
    shape: Shape
    is_certain: bool
    """Whether one axis changes, and no other could be the dynamic one."""


def fix(context: RepairContext, site: Site) -> Repair | None:
    """A new target is proven by its element count, which must be the input's whatever the dims stand for."""
    if (culprit := context.model.node_at(site)) is None:
        return None
    # A target such as [1, -1] fits any batch, so it is the next node that fails.
    for node in (culprit, *culprit.parents):
        with suppress(TooComplexError):
            if node.is_op("Reshape") and len(node.inputs) == 2 and (repair := _repair(context, node)):
                return repair
    return None


def _repair(context: RepairContext, node: Node) -> Repair | None:
    data, sizes = map(context.inference.type_of, node.inputs)
    source = _known(data.shape) if isinstance(data, TensorType) else None
    target = _known(sizes.values) if isinstance(sizes, TensorType) else None
    if source is None or target is None or (old := node.inputs[1]) is None or old.is_input:
        return None
    if not node.attribute("allowzero"):
        target = tuple(
            source[axis] if size == 0 and axis < len(source) else size for axis, size in enumerate(target)
        )
    freed = _freed_around_rest(source, target) if -1 in target else _freed(source, target)
    if freed is None or (entries := _entries(source, freed.shape)) is None:
        return None
    title = f"Give {node.label} the target {entries}"
    return Repair(title, freed.is_certain, lambda editor: _retarget(editor, node, old, entries), node)


def _known(sizes: Sequence[object] | None) -> Shape | None:
    known = tuple(size for size in sizes or () if isinstance(size, int | Expr))
    return known if sizes is not None and len(known) == len(sizes) else None


def _freed(source: Shape, target: Shape) -> _Freed | None:
    if product(source) == product(target):
        return None

    def implausibility(shape: Shape) -> tuple[int, int]:
        """Dynamic axes are rarely merged with fixed ones, and tend to stay where they are."""
        dynamic = [(axis, size) for axis, size in enumerate(shape) if isinstance(size, Expr)]
        merged = sum(set(size.terms.values()) != {1} and size not in source for _, size in dynamic)
        return merged, -sum(source[axis : axis + 1] == (size,) for axis, size in dynamic)

    shapes = sorted(dict.fromkeys(_proven_shapes(source, target)), key=implausibility)
    if not shapes:
        return None
    best, *others = shapes
    changed = [axis for axis, size in enumerate(best) if size != target[axis]]
    is_lined_up = product(best[: changed[0] + 1]) in _boundaries(source)
    has_rival = bool(others) and implausibility(others[0]) == implausibility(best)
    return _Freed(best, len(changed) == 1 and is_lined_up and not has_rival)


def _proven_shapes(source: Shape, target: Shape) -> Iterator[Shape]:
    """Some leading axes follow the input's, and one more may take the rest where the two shapes line up."""
    count, boundaries = product(source), _boundaries(source)
    for leading in range(min(len(source), len(target)) + 1):
        shape = _following(source, target, leading)
        if product(shape) == count:
            yield shape
            continue
        for axis, size in enumerate(shape):
            before, after = shape[:axis], shape[axis + 1 :]
            rest = exact_quotient(count, product(before + after))
            if isinstance(size, int) and isinstance(rest, Expr) and product(before) in boundaries:
                yield (*before, rest, *after)


def _boundaries(shape: Shape) -> set[Dim]:
    """The product of each run of leading axes. Two shapes line up where they share one."""
    return {product(shape[:axis]) for axis in range(len(shape) + 1)}


def _freed_around_rest(source: Shape, target: Shape) -> _Freed | None:
    """Frees the axes before the -1, if that makes the rest a fixed size."""
    place = target.index(-1)
    shape = _following(source, target, place)
    rest = exact_quotient(product(source), product(shape[:place] + shape[place + 1 :]))
    return _Freed(shape, False) if shape != target and isinstance(rest, int) else None


def _following(source: Shape, target: Shape, leading: int) -> Shape:
    """`target`, with the input's dynamic axes in place of fixed sizes among its first `leading` ones."""
    dynamic = {axis: size for axis, size in enumerate(source[:leading]) if isinstance(size, Expr)}
    return tuple(
        dynamic.get(axis, size) if isinstance(size, int) else size for axis, size in enumerate(target)
    )


def _entries(source: Shape, shape: Shape) -> list[int] | None:
    """A constant target for a shape: 0 copies the input's axis, and one -1 stands for the rest."""
    entries = [size if isinstance(size, int) else -1 for size in shape]
    if entries.count(-1) > 1:
        entries = [
            0 if isinstance(size, Expr) and source[axis : axis + 1] == (size,) else entry
            for axis, (size, entry) in enumerate(zip(shape, entries, strict=True))
        ]
    return entries if entries.count(-1) <= 1 and 0 not in shape else None


def _retarget(editor: Editor, node: Node, old: Value, entries: list[int]) -> None:
    name, values = old.name, np.array(entries, np.int64)
    if old.stored is not None and len(old.uses) == 1 and not old.returns:
        editor.replace_stored(old, values)
    else:
        editor.add_initializer(node.graph, name := editor.fresh_name(name), values)
    reshape = NodeProto()
    reshape.CopyFrom(node.proto)
    if 0 in entries:
        # Its one attribute, allowzero, would make a 0 mean an empty axis.
        reshape.ClearField("attribute")
    if name != old.name:
        reshape.input[1] = name
    editor.replace_node(node, [reshape])


_FIXER = Fixer(fix, Stage.SHAPES, "Free all baked-in Reshape sizes", prunes=True, hides_others=True)
RULE = Rule(RulePage(BAKED_SIZE, Severity.WARNING, __doc__), fixer=_FIXER)
