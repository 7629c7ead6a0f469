"""Tries new targets for all Reshape nodes in one walk of the shape engine, and keeps them only if proved."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from onnx import TensorProto

from lsp_server.base.work import checkpoint
from lsp_server.model.declared_types import declared_type
from lsp_server.model.graph import Node, Value
from lsp_server.model.index import Model
from lsp_server.model.reachability import reach
from lsp_server.rewrite.freeing.regrouping import Regrouping, with_rest
from lsp_server.rewrite.freeing.samples import keeps_apart, strayed_batches
from lsp_server.shapes import Dim, Expr, Inference, TensorType, Type, infer
from lsp_server.shapes.dims import names_in, substitute
from lsp_server.shapes.faults import BAKED_SIZE, DECLARED_OUTPUT_MISMATCH, STALE_VALUE_INFO
from lsp_server.shapes.types import Shape

_MOST_SINGLE_TRIALS = 8


class Freeing(NamedTuple):
    names: frozenset[str]
    targets: dict[Node, list[int]]
    is_certain: bool
    inference: Inference
    """The types that the model has with those targets."""


def plan_freeing(model: Model, before: Inference) -> Freeing | None:
    """Frees all baked dims together, or else as many as go one by one."""
    baked = [name for name, needs in before.needs.items() if needs.is_baked]
    if not baked or not any(map(_is_reshape, model.nodes())):
        return None
    if (plan := _proved(model, before, frozenset(baked))) or len(baked) == 1:
        return plan
    for name in baked[:_MOST_SINGLE_TRIALS]:
        plan = _proved(model, before, frozenset({name, *(plan.names if plan else ())})) or plan
    return plan


def _is_reshape(node: Node) -> bool:
    return node.is_op("Reshape") and len(node.inputs) == 2


def _proved(model: Model, before: Inference, names: frozenset[str]) -> Freeing | None:
    sizes = {name: n.lowest for name, n in before.needs.items() if n.is_baked and n.lowest == n.highest}
    while True:
        trial = _Trial(names, sizes, before)
        after = infer(model, target=before.target, amend=trial.amend)
        if not trial.learned:
            break
        # Where only a product was baked, one Reshape may tell a size that earlier ones needed.
        sizes = sizes | trial.learned
    targets = {node: entries for node, entries in trial.targets.items() if entries}
    if trial.is_in_doubt or not targets or any(after.needs[name].is_baked for name in names):
        return None
    if _fault_counts(after) - _fault_counts(before) or _is_baked_elsewhere(before, after):
        return None
    if not all(_is_as_declared(value, before, after, trial.traced) for value in model.main.outputs if value):
        return None
    for name in (name for name in names if sizes.get(name) == 1):
        for node in _affected(model, targets):
            checkpoint()
            with suppress(ArithmeticError):
                if keeps_apart(node, name, after):
                    continue
            return None
    is_merged = any(any(strayed_batches(model, after, v).values()) for v in model.main.outputs if v)
    return Freeing(names, targets, trial.is_certain and not is_merged, after)


def _affected(model: Model, changed: Collection[Node]) -> Iterable[Node]:
    """All nodes but those of the main graph that come before every change, and so do what they always did."""
    if any(node.graph is not model.main for node in changed):
        return model.nodes()
    later = reach(changed, lambda node: node.children)
    return (node for node in model.nodes() if node in later or node.graph is not model.main)


def _fault_counts(inference: Inference) -> Counter[tuple[str, str]]:
    of_declarations = DECLARED_OUTPUT_MISMATCH, STALE_VALUE_INFO
    return Counter((f.rule, f.severity) for f in inference.findings if f.rule not in of_declarations)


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
        # A fixed size may be the example's too. Its product with a dim of size 1 is as likely a wrong guess.
        example = substitute(size, traced)
        is_merged = any(traced.get(name) == 1 for name in names_in(size)) and dim != 1
        return not is_merged and (example == dim or isinstance(example, Expr))

    return all(map(fits, declared, new.shape))


class _Trial:
    """Decides on each Reshape as the engine reaches it, so that each sees what the earlier ones now give."""

    def __init__(self, names: frozenset[str], sizes: Mapping[str, int], before: Inference) -> None:
        self.traced = {name: size for name, size in sizes.items() if name in names}
        self.targets: dict[Node, list[int] | None] = {}
        self.learned: dict[str, int] = {}
        self.is_certain = True
        self.is_in_doubt = False
        self._others = {name: size for name, size in sizes.items() if name not in names}
        self._input_dims = before.input_dims.keys()
        self._regrouping = Regrouping(names, self.traced)

    def amend(self, node: Node, inputs: list[Type | None]) -> list[Type | None]:
        if not _is_reshape(node):
            return inputs
        data, sizes = (kind if isinstance(kind, TensorType) else TensorType() for kind in inputs)
        try:
            shape, entries = self._retargeted(node, _known(data.shape), _known(sizes.values)) or ((), None)
        except ArithmeticError:
            self.is_in_doubt = True
            return inputs
        # In a loop or a function, one node must serve every visit.
        self.is_in_doubt |= self.targets.setdefault(node, entries) != entries
        return [data, TensorType(TensorProto.INT64, (len(shape),), shape)] if entries else inputs

    def _retargeted(
        self, node: Node, source: Shape | None, written: Shape | None
    ) -> tuple[Shape, list[int]] | None:
        regrouping = self._regrouping
        if not written:
            return None
        is_constant = not names_in(*written)
        if source is None or not names_in(*source) <= self._input_dims:
            # What the engine cannot follow may hold the dim, and a fixed first size would then bake it.
            self.is_in_doubt |= isinstance(written[0], int) and written[0] > 0
        if source is None or not regrouping.is_dynamic(*source):
            return None
        copied = () if node.integer("allowzero") else source
        target = tuple(copied[i] if size == 0 and i < len(copied) else size for i, size in enumerate(written))
        staying = names_in(*source) - names_in(*target) if -1 not in target else ()
        pinned = {name: size for name, size in self._others.items() if name in staying}
        source = tuple(substitute(size, pinned) for size in source)
        if (freed := regrouping.freed(source, target)) is None:
            self.is_in_doubt |= is_constant
            return None
        is_intact = regrouping.follow(source, freed.shape)
        if freed.shape == with_rest(source, target):
            self.is_in_doubt |= is_constant and not is_intact
            return None
        entries = _entries(source, freed.shape, target, may_absorb=not pinned)
        if entries is None or (old := node.inputs[1]) is None or old.is_input:
            self.is_in_doubt = True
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
