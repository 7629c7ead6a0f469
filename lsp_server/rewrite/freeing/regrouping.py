"""Which shape a Reshape was meant to give, when its target holds the sizes of one example.

A Reshape keeps the order of the elements. So it keeps a dynamic axis intact only if the factors of the old
shape, read from the left, can be dealt out to the new axes without moving or splitting the dynamic one.
"""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from lsp_server.shapes.dims import Dim, Expr, exact_quotient, names_in, product, substitute
from lsp_server.shapes.types import Shape


class Freed(NamedTuple):
    shape: Shape
    is_certain: bool
    """Whether one axis changes, and no other could be the dynamic one."""


class Regrouping:
    """Follows some dims through the Reshape nodes of one walk."""

    def __init__(self, names: frozenset[str], traced: Mapping[str, int]) -> None:
        self._names = names
        self._traced = traced
        """The example's size of each dim, where that is known."""
        self._merged: dict[Dim, Shape] = {}
        """The factors of each axis that a Reshape made, from the outermost on."""
        self._decided: dict[tuple[Shape, Shape], Freed | None] = {}
        """Layers repeat, and so do their shapes."""
        self._followed: dict[tuple[Shape, Shape], bool] = {}

    def is_dynamic(self, *sizes: Dim) -> bool:
        return not self._names.isdisjoint(names_in(*sizes))

    def follow(self, source: Shape, shape: Shape) -> bool:
        """Takes note of a Reshape. False if it does not keep the dynamic axes intact."""
        if (source, shape) in self._followed:
            return self._followed[source, shape]
        groups = self._dealt(source, shape)
        self._followed[source, shape] = groups is not None
        for size, factors in zip(shape, groups or [(size,) for size in shape], strict=True):
            # A size that was put together in two ways can no longer be taken apart.
            known = self._merged.get(size)
            if self.is_dynamic(size) and known not in (factors, (size,)):
                self._merged[size] = (size,) if known else factors
                self._decided.clear()
                self._followed.clear()
        return groups is not None

    def freed(self, source: Shape, target: Shape) -> Freed | None:
        """The shape to give. `target` has no 0 that stands for an axis, but may have a -1."""
        if (source, target) not in self._decided:
            self._decided[source, target] = self._likeliest(source, target)
        return self._decided[source, target]

    def _likeliest(self, source: Shape, target: Shape) -> Freed | None:
        as_it_is = with_rest(source, target)
        if as_it_is and -1 not in target:
            return Freed(as_it_is, True)
        example = with_rest(source, target, self._traced) if -1 in target else target
        shapes = dict.fromkeys(self._candidates(source, example) if example else ())

        def implausibility(shape: Shape) -> tuple[int, bool, int]:
            """Dynamic axes are rarely merged with fixed ones, and tend to stay where they are."""
            dynamic = [(axis, size) for axis, size in enumerate(shape) if isinstance(size, Expr)]
            merged = sum(set(size.terms.values()) != {1} for _, size in dynamic)
            stayed = sum(source[axis : axis + 1] == (size,) for axis, size in dynamic)
            return merged, shape != as_it_is, -stayed

        ranked = sorted((shape for shape in shapes if self._dealt(source, shape)), key=implausibility)
        if not ranked:
            return Freed(as_it_is, True) if as_it_is else None
        best, *others = ranked
        has_rival = bool(others) and implausibility(others[0]) == implausibility(best)
        changed = sum(new != old for new, old in zip(best, target, strict=True))
        return Freed(best, changed == 1 and not has_rival and -1 not in target)

    def _candidates(self, source: Shape, example: Shape) -> Iterator[Shape]:
        """Some leading axes follow the input's, and one more may take the rest."""
        for leading in range(min(len(source), len(example)) + 1):
            followed = (source[axis] if self.is_dynamic(source[axis]) else None for axis in range(leading))
            shape = (*(new or old for new, old in zip(followed, example, strict=False)), *example[leading:])
            for axis in range(len(shape)):
                whole = with_rest(source, (*shape[:axis], -1, *shape[axis + 1 :]))
                if whole and all(map(self._stands_for, whole, example)):
                    yield whole

    def _stands_for(self, new: Dim, old: Dim) -> bool:
        """Whether the new size is the old one at the example's sizes, as far as those are known."""
        size, wanted = substitute(new, self._traced), substitute(old, self._traced)
        return size == wanted or (self.is_dynamic(size) and isinstance(old, int))

    def _dealt(self, source: Shape, shape: Shape) -> list[Shape] | None:
        """The factors that each new axis gets."""
        factors = (factor for size in source for factor in self._merged.get(size, (size,)))
        left: list[Dim] = []
        for is_dynamic, run in groupby((factor for factor in factors if factor != 1), self.is_dynamic):
            alike = list(run)
            left += alike if is_dynamic else [product(alike)]
        groups = []
        for size in shape:
            group: list[Dim] = []
            while size != 1 and left:
                if (rest := exact_quotient(size, left[0])) is not None:
                    group.append(left.pop(0))
                    size = rest
                elif not self.is_dynamic(left[0]) and (rest := exact_quotient(left[0], size)) is not None:
                    group.append(size)
                    left[0], size = rest, 1
                else:
                    return None
            groups.append(tuple(group))
        return groups


def with_rest(source: Shape, target: Shape, at: Mapping[str, int] | None = None) -> Shape | None:
    """`target` with a size for its -1, if it then holds as much as `source` at all sizes, or `at` these."""
    count, known = (substitute(product(s for s in each if s != -1), at or {}) for each in (source, target))
    if -1 not in target:
        return target if count == known else None
    rest = exact_quotient(count, known)
    return tuple(rest if size == -1 else size for size in target) if rest else None
