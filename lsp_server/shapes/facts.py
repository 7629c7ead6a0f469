"""What is known of the sizes on every run that succeeds, and what follows from it."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

from lsp_server.shapes import polynomials
from lsp_server.shapes.dims import (
    Dim,
    Expr,
    combine,
    evaluate,
    multiplied_out,
    names_in,
    of_atom,
    of_terms,
    spread,
    substitute,
    with_halves_merged,
    without_common_factor,
)
from lsp_server.shapes.polynomials import Atom, Monomial

LARGEST_SIZE = 1 << 48
"""No axis is longer, which keeps every bound an integer."""
_MOST_ELIMINATIONS = 6
_MOST_TRIED_SIZES = 32


class Facts:
    """Bounds on expressions. With nothing assumed, each name stands for a size of 0 or more."""

    def __init__(self) -> None:
        self._floors: dict[Expr, int] = {}
        """A ceiling is the floor of the negated expression."""
        self._trail: list[tuple[Expr, int | None]] = []
        self._lowest: dict[Expr, int] = {}
        self._simplified: dict[Expr, Dim] = {}
        self._extremes: dict[tuple[str | Dim, ...], Dim] = {}

    @property
    def state(self) -> object:
        """The same object for as long as the same is known."""
        return self._lowest

    def lowest(self, dim: Dim) -> int:
        return self._bound(dim, _MOST_ELIMINATIONS)

    def highest(self, dim: Dim) -> int:
        return -self.lowest(-dim)

    def at_least(self, left: Dim, right: Dim) -> bool | None:
        """Whether `left >= right`, or None when that depends on the sizes."""
        difference = left - right
        if self.lowest(difference) >= 0:
            return True
        return False if self.highest(difference) < 0 else None

    def equal(self, left: Dim, right: Dim) -> bool | None:
        if left == right:
            return True
        difference = left - right
        if isinstance(difference, int) or difference.terms.get((), 0) % _split(difference)[1]:
            return False
        lowest, highest = self.lowest(difference), self.highest(difference)
        if lowest > 0 or highest < 0:
            return False
        return True if lowest == highest else None

    def only_size(self, name: str) -> int | None:
        """The one size, bar 0, that the bounds of a dim leave."""
        highest = self.highest(Expr(name))
        return highest if max(self.lowest(Expr(name)), 1) >= highest else None

    def only_solution(self, name: str) -> int | None:
        """Like `only_size`, but when the bounds leave a few sizes, tries each against the other facts."""
        sizes = range(max(self.lowest(Expr(name)), 1), self.highest(Expr(name)) + 1)
        if not 1 < len(sizes) <= _MOST_TRIED_SIZES:
            return self.only_size(name)
        floors = [(dim, floor) for dim, floor in self._floors.items() if dim.names == {name}]
        left = [n for n in sizes if all((evaluate(dim, {name: n}) or 0) >= floor for dim, floor in floors)]
        return left[0] if len(left) == 1 else None

    def are_free(self, dims: Iterable[Dim]) -> bool:
        """Whether each is a mere name of which nothing is known."""
        names = {dim.name if isinstance(dim, Expr) else None for dim in dims}
        return None not in names and all(names.isdisjoint(dim.names) for dim in self._floors)

    def minimum(self, *dims: Dim) -> Dim:
        return self._extreme("min", *dims)

    def maximum(self, *dims: Dim) -> Dim:
        return self._extreme("max", *dims)

    def simplified(self, dim: Dim) -> Dim:
        """Drops the operands of min and max that have been ruled out since the expression was made."""
        if isinstance(dim, int) or "(" not in str(dim):
            return dim
        if (simple := self._simplified.get(dim)) is None:
            simple = self._without_empty_case(with_halves_merged(dim.rebuilt(self._simplified_atom)))
            simple = self._simplified[dim] = min(
                [simple, *self._distributed(simple)], key=lambda d: len(str(d))
            )
        return simple

    def reduced(self, left: Dim, right: Dim) -> tuple[Dim, Dim]:
        """The sides of an equation, without a common factor and without divisions that leave no remainder.

        A Reshape with a -1 makes those: `batch * seq // 2` against `seq` gives `batch` against 2.
        """
        difference = left - right
        for atom in difference.atoms if isinstance(difference, Expr) and len(difference.names) > 1 else ():
            if atom.kind == "//" and isinstance(atom.operands[1], int):
                dividend, divisor = atom.operands
                if self.equal(dividend, of_atom(atom) * divisor):
                    left, right = (multiplied_out(side, atom) for side in (left, right))
        return without_common_factor(left, right)

    def assume_at_least(self, left: Dim, right: Dim) -> bool:
        """Takes `left >= right` as given from now on. False when it cannot hold, and then nothing changes."""
        mark = len(self._trail)
        return self._assume(left - right) or self._undo(mark)

    def assume_equal(self, left: Dim, right: Dim) -> bool:
        if (answer := self.equal(left, right)) is not None:
            return answer
        mark = len(self._trail)
        return (self._assume(left - right) and self._assume(right - left)) or self._undo(mark)

    @contextmanager
    def supposing(self) -> Iterator[None]:
        """Forgets on leaving whatever was assumed inside."""
        mark, conclusions = len(self._trail), (self._lowest, self._simplified, self._extremes)
        try:
            yield
        finally:
            self._undo(mark)
            self._lowest, self._simplified, self._extremes = conclusions

    def _extreme(self, kind: str, *dims: Dim) -> Dim:
        if (extreme := self._extremes.get((kind, *dims))) is None:
            extreme = self._extremes[kind, *dims] = self._extreme_of(kind, spread(kind, dims))
        return extreme

    def _extreme_of(self, kind: str, operands: list[Dim]) -> Dim:
        if self.are_free(operands):
            return combine(kind, operands)
        sign = 1 if kind == "max" else -1
        kept: list[Dim] = []
        for operand in operands:
            if not any(self.lowest((other - operand) * sign) >= 0 for other in kept):
                kept = [other for other in kept if self.lowest((operand - other) * sign) < 0] + [operand]
        return combine(kind, kept)

    def _simplified_atom(self, atom: Atom) -> Dim:
        operands = [self.simplified(operand) for operand in atom.operands]
        if atom.kind in ("min", "max"):
            return self._extreme(atom.kind, *operands)
        return operands[0] // operands[1] if operands and operands[1] != 0 else of_atom(atom)

    def _distributed(self, dim: Dim) -> Iterator[Dim]:
        """Other spellings, such as `min(n, 3)` for `n - max(n - 3, 0)`."""
        if isinstance(dim, Expr) and len(dim.terms) > 1:
            for atom in dim.atoms:
                if atom.kind in ("min", "max") and (factor := dim.terms.get((atom,))):
                    rest = dim - of_atom(atom) * factor
                    extreme = self.maximum if (atom.kind == "max") == (factor > 0) else self.minimum
                    yield extreme(*(rest + operand * factor for operand in atom.operands))

    def _without_empty_case(self, dim: Dim) -> Dim:
        """A `min(n, 1)` only sets an empty axis apart, and often the plain form holds for that as well."""
        for name in names_in(dim):
            if f"min({name}, 1)" in str(dim) and self.lowest(Expr(name)) == 0:
                with self.supposing():
                    plain = self.simplified(dim) if self.assume_at_least(Expr(name), 1) else dim
                with suppress(ZeroDivisionError):
                    if substitute(plain, {name: 0}) == substitute(dim, {name: 0}):
                        return plain
        return dim

    def _assume(self, dim: Dim) -> bool:
        """Assumes that `dim` is not negative."""
        answer = self.at_least(dim, 0)
        if answer is not None or isinstance(dim, int):
            return bool(answer)
        if len(dim.names) == 1 and (direction := self._direction(dim)):
            return self._narrow(dim, direction)
        for atom in dim.atoms:
            factor = dim.terms.get((atom,), 0)
            if factor and atom.kind == ("min" if factor > 0 else "max"):
                rest = dim - of_atom(atom) * factor
                return all(self._assume(rest + operand * factor) for operand in atom.operands)
        variable, scale = _split(dim)
        self._raise_floor(variable, -(dim.terms.get((), 0) // scale))
        return True

    def _narrow(self, dim: Expr, direction: int) -> bool:
        """Bounds the one name in `dim`, which only rises or only falls with it, to where `dim >= 0`."""
        (name,) = dim.names
        sizes = range(self.lowest(Expr(name)), self.highest(Expr(name)) + 1)[::direction]
        first = _first_not_negative(dim, name, sizes)
        if 0 < first < len(sizes):
            self._raise_floor(Expr(name) if direction > 0 else -Expr(name), sizes[first] * direction)
        return first < len(sizes)

    def _direction(self, dim: Dim) -> int:
        """1 when it never falls as its names grow, -1 when it never rises, and 0 when that is not evident."""
        if isinstance(dim, int):
            return 1
        signs = {1 if factor > 0 else -1 for monomial, factor in dim.terms.items() if monomial}
        for monomial in dim.terms:
            for atom in monomial:
                is_ratio = atom.kind == "//" and isinstance(atom.operands[1], Expr)
                if is_ratio or any(self._direction(operand) != 1 for operand in atom.operands):
                    return 0
                if len(monomial) > 1 and self.lowest(of_atom(atom)) < 0:
                    return 0
        return signs.pop() if len(signs) == 1 else 0

    def _raise_floor(self, variable: Expr, floor: int) -> None:
        self._trail.append((variable, self._floors.get(variable)))
        self._floors[variable] = floor
        self._forget_conclusions()

    def _undo(self, mark: int) -> bool:
        while len(self._trail) > mark:
            variable, floor = self._trail.pop()
            if floor is None:
                del self._floors[variable]
            else:
                self._floors[variable] = floor
            self._forget_conclusions()
        return False

    def _forget_conclusions(self) -> None:
        # New tables, since `supposing` brings the old ones back.
        self._lowest, self._simplified, self._extremes = {}, {}, {}

    def _bound(self, dim: Dim, eliminations: int) -> int:
        if isinstance(dim, int):
            return dim
        if (bound := self._lowest.get(dim)) is None:
            variable, scale = _split(dim)
            bound = self._bound_of_terms(variable, eliminations)
            bound = max(bound, self._floors.get(variable, bound)) * scale + dim.terms.get((), 0)
            self._lowest[dim] = bound
        return bound

    def _bound_of_terms(self, dim: Expr, eliminations: int) -> int:
        if len(dim.terms) == 1:
            ((monomial, sign),) = dim.terms.items()
            if len(monomial) == 1:
                return self._bound_of_atom(monomial[0], sign)
        bound = sum(self._bound_of_product(monomial, factor) for monomial, factor in dim.terms.items())
        if len(dim.terms) == 1 or not eliminations:
            return bound
        common = polynomials.common_factor(dim.terms)
        if shared := next(iter(common)):
            rest = self._bound(of_terms(polynomials.divide(dim.terms, common) or {}), eliminations - 1)
            is_size = self._bound_of_product(shared, 1) >= 0
            return max(bound, self._bound_of_product(shared, rest)) if is_size else bound
        removable = [m[0] for m in dim.terms if len(m) == 1 and _can_be_eliminated(m[0])]
        if removable:
            bound = max(bound, self._bound_without(dim, max(removable, key=len), eliminations - 1))
        return bound

    def _bound_without(self, dim: Expr, atom: Atom, eliminations: int) -> int:
        """Bounds `dim` through the operands of one atom, so that they can cancel against the other terms."""
        factor = dim.terms[atom,]
        rest = dim - of_atom(atom) * factor
        if atom.kind == "//":
            dividend, divisor = atom.operands
            worst = dividend - (divisor - 1) if factor > 0 else dividend
            return -(-self._bound(rest * divisor + worst * factor, eliminations) // int(divisor))
        bounds = [self._bound(rest + operand * factor, eliminations) for operand in atom.operands]
        return min(bounds) if (atom.kind == "min") == (factor > 0) else max(bounds)

    def _bound_of_product(self, monomial: Monomial, factor: int) -> int:
        lowest = highest = factor
        for atom in monomial:
            ends = self.lowest(of_atom(atom)), self.highest(of_atom(atom))
            corners = [end * bound for end in ends for bound in (lowest, highest)]
            lowest, highest = min(corners), max(corners)
        return lowest

    def _bound_of_atom(self, atom: Atom, sign: int) -> int:
        """The lowest value of `sign * atom`."""
        if atom.kind == "name":
            return 0 if sign > 0 else -LARGEST_SIZE
        if atom.kind != "//":
            bounds = [self.lowest(operand * sign) for operand in atom.operands]
            return min(bounds) if (atom.kind == "min") == (sign > 0) else max(bounds)
        dividend, divisor = atom.operands
        ends = self.lowest(dividend), self.highest(dividend)
        if self.lowest(divisor) < 0:
            return -max(map(abs, ends))
        divisors = max(self.lowest(divisor), 1), max(self.highest(divisor), 1)
        return min(sign * (end // by) for end in ends for by in divisors)


def equal(left: Dim | None, right: Dim | None, facts: Facts | None = None) -> bool | None:
    """Whether two sizes are equal at all sizes of their names, at none, or (None) it cannot be told."""
    try:
        return None if left is None or right is None else (facts or Facts()).equal(left, right)
    except ArithmeticError:
        return None


@lru_cache(maxsize=256)
def _first_not_negative(dim: Expr, name: str, sizes: range) -> int:
    """Each layer of a network asks the same, and the search takes 48 steps."""
    return bisect_left(sizes, True, key=lambda size: (evaluate(dim, {name: size}) or 0) >= 0)


def _split(dim: Expr) -> tuple[Expr, int]:
    """The expression without its constant term and its common coefficient, and that coefficient."""
    scale = math.gcd(*(factor for monomial, factor in dim.terms.items() if monomial))
    if scale == 1 and () not in dim.terms:
        return dim, 1
    return Expr({monomial: factor // scale for monomial, factor in dim.terms.items() if monomial}), scale


def _can_be_eliminated(atom: Atom) -> bool:
    return atom.kind in ("min", "max") or (atom.kind == "//" and isinstance(atom.operands[1], int))
