"""Sizes: integers, and integer expressions over named dims."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping

from lsp_server.shapes import polynomials
from lsp_server.shapes.polynomials import Atom, Terms, TooComplexError

_LONGEST_ATOM = 2000


class Expr:
    """A size that is not a constant. Equal expressions are equal sizes; `str` gives Python source.

    Arithmetic with `+ - * // %` gives an `int` whenever the names cancel.
    """

    __slots__ = ("_hash", "_names", "_source", "terms")

    def __init__(self, terms: Terms | str) -> None:
        self.terms: Terms = {(Atom(terms),): 1} if isinstance(terms, str) else terms
        self._hash = hash(frozenset(self.terms.items()))
        self._source: str | None = None
        self._names: frozenset[str] | None = None

    @property
    def names(self) -> frozenset[str]:
        """The dim names that it mentions."""
        if self._names is None:
            found = ({str(atom)} if atom.kind == "name" else names_in(*atom.operands) for atom in self.atoms)
            self._names = frozenset().union(*found)
        return self._names

    @property
    def name(self) -> str | None:
        """The dim's name, when the expression is nothing more."""
        return str(self) if str(self) in self.names else None

    @property
    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys(atom for monomial in self.terms for atom in monomial))

    def substitute(self, sizes: Mapping[str, Dim]) -> Dim:
        """Puts sizes in the place of names. Raises `ZeroDivisionError` when a divisor becomes 0."""
        if self.names.isdisjoint(sizes):
            return self

        def replacement(atom: Atom) -> Dim:
            if atom.kind == "name":
                return sizes[atom] if atom in sizes else of_atom(atom)
            return combine(atom.kind, [substitute(operand, sizes) for operand in atom.operands])

        return self.rebuilt(replacement)

    def rebuilt(self, replacement: Callable[[Atom], Dim]) -> Dim:
        total: Dim = 0
        for monomial, coefficient in self.terms.items():
            total += product(map(replacement, monomial)) * coefficient
        return total

    def __str__(self) -> str:
        if self._source is None:
            self._source = polynomials.source_of(_with_remainders(self))
        return self._source

    __repr__ = __str__

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Expr) and self.terms == other.terms)

    def __add__(self, other: Dim) -> Dim:
        return self if other == 0 else of_terms(polynomials.add(self.terms, terms_of(other)))

    __radd__ = __add__

    def __sub__(self, other: Dim) -> Dim:
        return self if other == 0 else of_terms(polynomials.add(self.terms, terms_of(other), -1))

    def __rsub__(self, other: Dim) -> Dim:
        return of_terms(polynomials.add(terms_of(other), self.terms, -1))

    def __neg__(self) -> Expr:
        return Expr({monomial: -coefficient for monomial, coefficient in self.terms.items()})

    def __mul__(self, other: Dim) -> Dim:
        return self if other == 1 else of_terms(polynomials.multiply(self.terms, terms_of(other)))

    __rmul__ = __mul__

    def __floordiv__(self, other: Dim) -> Dim:
        return _divided_by_constant(self, other) if isinstance(other, int) else _divided(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _divided(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - other * (self // other)

    def __rmod__(self, other: Dim) -> Dim:
        return other - self * (other // self)


Dim = int | Expr


def terms_of(dim: Dim) -> Terms:
    return dim.terms if isinstance(dim, Expr) else {(): dim} if dim else {}


def of_terms(terms: Terms) -> Dim:
    if len(terms) > polynomials.MOST_TERMS:
        raise TooComplexError
    return Expr(terms) if any(terms) else terms.get((), 0)


def of_atom(atom: Atom) -> Expr:
    return Expr({(atom,): 1})


def names_in(*dims: object) -> frozenset[str]:
    return frozenset().union(*(dim.names for dim in dims if isinstance(dim, Expr)))


def substitute(dim: Dim, sizes: Mapping[str, Dim]) -> Dim:
    return dim.substitute(sizes) if isinstance(dim, Expr) else dim


def evaluate(dim: Dim | None, sizes: Mapping[str, int]) -> int | None:
    """The size at the given sizes of the names. None when a name is missing or a divisor is 0."""
    try:
        size = None if dim is None else substitute(dim, sizes)
    except ArithmeticError:
        return None
    return size if isinstance(size, int) else None


def product(dims: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for dim in dims:
        total = total * dim
    return total


def exact_quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """The quotient, when it leaves no remainder whatever the names stand for."""
    quotient = None if divisor == 0 else polynomials.divide(terms_of(dividend), terms_of(divisor))
    return None if quotient is None else of_terms(quotient)


def without_common_factor(left: Dim, right: Dim) -> tuple[Dim, Dim]:
    """Cancels what all their terms share, and a sum that is a factor of both, such as `n + 1`."""
    if left == 0 or right == 0:
        return left, right
    common = polynomials.common_factor(terms_of(left), terms_of(right))
    left, right = (_without(dim, common) for dim in (left, right))
    if len(terms_of(left)) > 1 and len(terms_of(right)) > 1:
        shared = _without(right, polynomials.common_factor(terms_of(right)))
        if (quotient := exact_quotient(left, shared)) is not None:
            return quotient, _without(right, terms_of(shared))
    return left, right


def _without(dim: Dim, factor: Terms) -> Dim:
    return of_terms(polynomials.divide(terms_of(dim), factor) or {})


def multiplied_out(dim: Dim, quotient: Atom) -> Dim:
    """`dim` times the divisor of a quotient that is known to leave no remainder."""
    dividend, divisor = quotient.operands
    total: Dim = 0
    for monomial, coefficient in terms_of(dim).items():
        factors: list[Dim] = [*map(of_atom, monomial), coefficient, divisor]
        if quotient in monomial:
            factors[monomial.index(quotient)] = dividend
            factors.pop()
        total += product(factors)
    return total


def ceiling_quotient(dividend: Dim, divisor: Dim) -> Dim:
    """For a positive divisor."""
    return (dividend + divisor - 1) // divisor


def with_halves_merged(dim: Dim) -> Dim:
    """Spells each `a - a // 2` as `(a + 1) // 2`. Padding to an even size gives the first form."""
    for atom in dim.atoms if isinstance(dim, Expr) and len(dim.terms) > 1 else ():
        for whole in (of_atom(atom), of_atom(atom) + 1):
            times, half = terms_of(dim).get((atom,), 0), whole // 2
            if times > 0 and all(
                terms_of(dim).get(monomial) == -times for monomial in terms_of(half) if monomial
            ):
                dim += ((whole + 1) // 2 - (whole - half)) * times
    return dim


def combine(kind: str, operands: list[Dim]) -> Dim:
    """Applies "//", "min" or "max". `Facts.minimum` and `Facts.maximum` simplify further."""
    if kind == "//":
        return operands[0] // operands[1]
    kept: list[Expr] = []
    constants = []
    for operand in spread(kind, operands):
        if isinstance(operand, int):
            constants.append(operand)
        elif operand not in kept:
            kept.append(operand)
    ordered: list[Dim] = [*sorted(kept, key=str)]
    if constants:
        ordered.append(min(constants) if kind == "min" else max(constants))
    if len(ordered) == 1:
        return ordered[0]
    return _compound(f"{kind}({', '.join(map(str, ordered))})", kind, tuple(ordered))


def spread(kind: str, operands: Iterable[Dim]) -> list[Dim]:
    """The operands of a min or a max, with those of a nested one of the same kind in its place."""
    flat: list[Dim] = []
    for operand in operands:
        atom = _only_atom(operand)
        flat += atom.operands if atom is not None and atom.kind == kind else [operand]
    return flat


def _only_atom(dim: Dim) -> Atom | None:
    if isinstance(dim, int) or len(dim.terms) != 1:
        return None
    ((monomial, coefficient),) = dim.terms.items()
    return monomial[0] if coefficient == 1 and len(monomial) == 1 else None


def _compound(source: str, kind: str, operands: tuple[Dim, ...]) -> Expr:
    if len(source) > _LONGEST_ATOM:
        raise TooComplexError
    return of_atom(Atom(source, kind, operands))


def _operand_source(dim: Dim) -> str:
    atom = _only_atom(dim)
    is_plain = isinstance(dim, int) or (atom is not None and atom.kind != "//")
    return str(dim) if is_plain else f"({dim})"


def _quotient_atom(dividend: Dim, divisor: Dim) -> Expr:
    return _compound(f"{_operand_source(dividend)} // {_operand_source(divisor)}", "//", (dividend, divisor))


def _divided(dividend: Dim, divisor: Expr) -> Dim:
    if (quotient := exact_quotient(dividend, divisor)) is not None:
        return quotient
    dividend, reduced = without_common_factor(dividend, divisor)
    return dividend // reduced if isinstance(reduced, int) else _quotient_atom(dividend, reduced)


def _divided_by_constant(dividend: Expr, divisor: int) -> Dim:
    """Brings a division into the one form that all its spellings share."""
    if divisor < 0:
        return -dividend // -divisor
    carried, constant = divmod(dividend.terms.get((), 0), divisor)
    variable = {monomial: factor for monomial, factor in dividend.terms.items() if monomial}
    inside = {monomial: factor for monomial, factor in variable.items() if factor % divisor}
    whole = carried + of_terms({m: factor // divisor for m, factor in variable.items() if m not in inside})
    if not inside:
        return whole
    shared = math.gcd(divisor, *inside.values())
    rest = Expr({monomial: factor // shared for monomial, factor in inside.items()})
    divisor, constant = divisor // shared, constant // shared
    if rest.terms[polynomials.leading(rest.terms)] < 0:
        return whole - ceiling_quotient(-rest - constant, divisor)
    for atom in rest.atoms:
        if atom.kind == "//" and rest.terms.get((atom,)) == 1 and isinstance(inner := atom.operands[1], int):
            merged: Dim = atom.operands[0] + (rest - of_atom(atom) + constant) * inner
            return whole + merged // (inner * divisor)
    return whole + _quotient_atom(rest + constant, divisor)


def _with_remainders(expr: Expr) -> Terms:
    """The terms with each `a - b * (a // b)` among them spelled `a % b`, for display only."""
    terms = expr.terms
    for atom in expr.atoms:
        if atom.kind != "//" or not isinstance(divisor := atom.operands[1], int):
            continue
        times, remainder = divmod(-terms.get((atom,), 0), divisor)
        dividend: Terms = atom.operands[0].terms
        if times > 0 and not remainder and all(terms.get(m) == times * c for m, c in dividend.items() if m):
            modulo = Atom(f"{_operand_source(atom.operands[0])} % {divisor}", "%")
            terms = polynomials.add(terms, dividend | {(atom,): -divisor, (modulo,): -1}, -times)
    return terms
