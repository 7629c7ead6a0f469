"""Frees axes whose entries interact, such as a sequence's. One walk of the engine tries all new targets."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnx import TensorProto

from lsp_server.base.wording import quote
from lsp_server.base.work import checkpoint
from lsp_server.model.declared_types import declared_type
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.rewrite.declarations import strayed_batches
from lsp_server.rewrite.freeing.hidden_sizes import refuse_hidden_sizes
from lsp_server.rewrite.freeing.refusal import Unproved
from lsp_server.rewrite.freeing.regrouping import Regrouping, with_rest
from lsp_server.shapes import Dim, Expr, Inference, TensorType, Type, infer
from lsp_server.shapes.dims import names_in, substitute
from lsp_server.shapes.faults import BAKED_SIZE, OF_DECLARATIONS
from lsp_server.shapes.types import Shape


class Lengths(NamedTuple):
    targets: dict[Node, list[int]]
    is_certain: bool
    inference: Inference
    """The types that the model has with those targets."""


class Learned(Exception):
    """Where only a product was baked, one Reshape may tell a size that earlier ones needed."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes = sizes


def free_lengths(
    model: Model,
    before: Inference,
    examples: Mapping[str, int | None],
    inputs: Mapping[str, Sequence[int | None]],
) -> Lengths:
    """`inputs` pins a batch, which is freed afterwards."""
    sizes = {name: n.lowest for name, n in before.needs.items() if n.is_baked and n.lowest == n.highest}
    trial = _Retargeting(frozenset(examples), sizes | {name: n for name, n in examples.items() if n}, before)
    after = infer(model, inputs=inputs, target=before.target, amend=trial.amend)
    if trial.learned:
        raise Learned(trial.learned)
    stays_baked = any(name not in after.needs or after.needs[name].is_baked for name in examples)
    if stays_baked or _fault_counts(after) - _fault_counts(before) or _is_baked_elsewhere(before, after):
        faults = (f for f in after.findings if f.rule not in OF_DECLARATIONS)
        raise Unproved(next((fault.message for fault in faults), "the inputs tie it to other dims"))
    if trial.doubts:
        raise Unproved(f"no target for {trial.doubts[0].label} is known to keep that axis whole")
    for value in filter(None, model.main.outputs):
        if not _is_as_declared(value, before, after, trial.traced):
            raise Unproved(f"the output {quote(value.name)} would be {after.type_of(value)}, not as declared")
    for node in model.nodes():
        checkpoint()
        refuse_hidden_sizes(model, node, after, trial.traced)
    targets = {node: entries for node, entries in trial.targets.items() if entries}
    is_merged = any(any(strayed_batches(model, after, v).values()) for v in model.main.outputs if v)
    return Lengths(targets, trial.is_certain and not is_merged, after)


def _fault_counts(inference: Inference) -> Counter[tuple[str, str]]:
    return Counter((f.rule, f.severity) for f in inference.findings if f.rule not in OF_DECLARATIONS)


def _is_baked_elsewhere(before: Inference, after: Inference) -> bool:
    """A Resize to fixed sizes is reported without fixing the dim. Only a dim that stays baked may move."""
    old, new = ({f.site for f in each.findings if f.rule == BAKED_SIZE} for each in (before, after))
    return len(new - old) > sum(needs.is_baked for needs in after.needs.values())


def _is_as_declared(output: Value, before: Inference, after: Inference, traced: Mapping[str, int]) -> bool:
    """An output's declaration is the one witness of what was meant, so the result must bear it out."""
    new, declared = after.type_of(output), declared_type(output.declared).dims
    if not isinstance(new, TensorType) or new.shape is None or declared is None:
        return True
    if len(declared) != len(new.shape):
        return new == before.type_of(output)
    named = {text: name for name, text in after.input_dims.items() if text}

    def fits(dim: int | str | None, size: Dim | None) -> bool:
        if size is None or dim == size:
            return True
        if not isinstance(dim, int):
            return dim not in named or size == Expr(named[dim]) or traced.keys().isdisjoint({named[dim]})
        # A fixed size may be the example's too.
        example = substitute(size, traced)
        return example == dim or isinstance(example, Expr)

    return all(map(fits, declared, new.shape))


class _Retargeting:
    """Decides on each Reshape as the engine reaches it, so that each sees what the earlier ones now give."""

    def __init__(self, names: frozenset[str], sizes: Mapping[str, int], before: Inference) -> None:
        self.traced = {name: size for name, size in sizes.items() if name in names}
        self.targets: dict[Node, list[int] | None] = {}
        self.learned: dict[str, int] = {}
        self.is_certain = True
        self.doubts: list[Node] = []
        self._others = {name: size for name, size in sizes.items() if name not in names}
        self._input_dims = before.input_dims.keys()
        self._regrouping = Regrouping(names, self.traced)

    def amend(self, node: Node, inputs: list[Type | None]) -> list[Type | None]:
        if not node.is_op("Reshape") or len(node.inputs) != 2:
            return inputs
        data, sizes = (kind if isinstance(kind, TensorType) else TensorType() for kind in inputs)
        try:
            shape, entries = self._retargeted(node, _known(data.shape), _known(sizes.values)) or ((), None)
        except ArithmeticError:
            self._doubt(node)
            return inputs
        # In a loop or a function, one node must serve every visit.
        self._doubt(node, self.targets.setdefault(node, entries) != entries)
        return [data, TensorType(TensorProto.INT64, (len(shape),), shape)] if entries else inputs

    def _doubt(self, node: Node, is_in_doubt: bool = True) -> None:
        if is_in_doubt:
            self.doubts.append(node)

    def _retargeted(
        self, node: Node, source: Shape | None, written: Shape | None
    ) -> tuple[Shape, list[int]] | None:
        regrouping = self._regrouping
        if not written:
            return None
        is_constant = not names_in(*written)
        if source is None or not names_in(*source) <= self._input_dims:
            # What the engine cannot follow may hold the dim, and a fixed first size would then bake it.
            self._doubt(node, isinstance(written[0], int) and written[0] > 0)
        if source is None or not regrouping.is_dynamic(*source):
            return None
        copied = () if node.integer("allowzero") else source
        target = tuple(copied[i] if size == 0 and i < len(copied) else size for i, size in enumerate(written))
        staying = names_in(*source) - names_in(*target) if -1 not in target else ()
        pinned = {name: size for name, size in self._others.items() if name in staying}
        source = tuple(substitute(size, pinned) for size in source)
        if (freed := regrouping.freed(source, target)) is None:
            self._doubt(node, is_constant)
            return None
        is_intact = regrouping.follow(source, freed.shape)
        if freed.shape == with_rest(source, target):
            self._doubt(node, is_constant and not is_intact)
            return None
        entries = _entries(source, freed.shape, target, may_absorb=not pinned)
        if entries is None or (old := node.inputs[1]) is None or old.is_input:
            self._doubt(node)
            return None
        self.is_certain &= freed.is_certain
        for new, size in zip(freed.shape, target, strict=True):
            name = new.name if isinstance(new, Expr) and regrouping.is_dynamic(new) else None
            if name and name not in self.traced and isinstance(size, int) and size > 0:
                self.learned.setdefault(name, size)
        return freed.shape, entries


def _known(sizes: Sequence[object] | None) -> Shape | None:
    known = tuple(size for size in sizes or () if isinstance(size, int | Expr))
    return known if sizes is not None and len(known) == len(sizes) else None


def _entries(source: Shape, shape: Shape, old: Shape, may_absorb: bool) -> list[int] | None:
    """A constant target for a shape: 0 copies the input's axis, and one -1 stands for the rest.

    A -1 would also take up a dim that stays baked, and so turn a failure into wrong numbers.
    """
    entries = [
        size if isinstance(size, int) else 0 if source[axis : axis + 1] == (size,) else -1
        for axis, size in enumerate(shape)
    ]
    if may_absorb and -1 not in entries:
        if -1 in old:
            entries[old.index(-1)] = -1
        elif entries.count(0) == 1:
            entries[entries.index(0)] = -1
    return entries if entries.count(-1) <= may_absorb and 0 not in shape else None
