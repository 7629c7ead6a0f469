"""Polynomials with integer coefficients, which are the canonical form of a symbolic size."""

import math
from typing import Any, Self

MOST_TERMS = 256
_MOST_FACTORS = 64
_LARGEST_COEFFICIENT = 1 << 128


class TooComplexError(ArithmeticError):
    """An expression grew past the limits, so the size counts as unknown."""


class Atom(str):
    """A factor that arithmetic cannot take apart: a name, a floor division, a min or a max.

    It is its own Python source, which makes hashing, comparing and sorting as fast as for any string.
    """

    kind: str
    operands: tuple[Any, ...]

    def __new__(cls, source: str, kind: str = "name", operands: tuple[Any, ...] = ()) -> Self:
        atom = super().__new__(cls, source)
        atom.kind, atom.operands = kind, operands
        return atom


Monomial = tuple[Atom, ...]
"""The sorted factors of a term. The constant term has none."""
Terms = dict[Monomial, int]
"""No coefficient is zero."""


def add(left: Terms, right: Terms, times: int = 1) -> Terms:
    total = dict(left)
    for monomial, coefficient in right.items():
        if combined := total.get(monomial, 0) + times * coefficient:
            total[monomial] = combined
        else:
            total.pop(monomial, None)
    return total


def multiply(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) > MOST_TERMS:
        raise TooComplexError
    product: Terms = {}
    for first, first_coefficient in left.items():
        for second, second_coefficient in right.items():
            monomial, coefficient = tuple(sorted(first + second)), first_coefficient * second_coefficient
            if len(monomial) > _MOST_FACTORS or abs(coefficient) > _LARGEST_COEFFICIENT:
                raise TooComplexError
            product[monomial] = product.get(monomial, 0) + coefficient
    return {monomial: coefficient for monomial, coefficient in product.items() if coefficient}


def divide(dividend: Terms, divisor: Terms) -> Terms | None:
    """The quotient, when long division leaves no remainder."""
    head = leading(divisor)
    quotient: Terms = {}
    while dividend:
        monomial = leading(dividend)
        rest = _without(monomial, head)
        coefficient, remainder = divmod(dividend[monomial], divisor[head])
        if rest is None or remainder or len(quotient) > MOST_TERMS:
            return None
        quotient[rest] = coefficient
        shifted = {tuple(sorted(rest + other)): factor for other, factor in divisor.items()}
        dividend = add(dividend, shifted, -coefficient)
    return quotient


def leading(terms: Terms) -> Monomial:
    return min(terms, key=_order)


def common_factor(*polynomials: Terms) -> Terms:
    """The largest single term that divides them all."""
    first, *others = (monomial for terms in polynomials for monomial in terms)
    shared = tuple(
        atom
        for atom in dict.fromkeys(first)
        for _ in range(min(monomial.count(atom) for monomial in (first, *others)))
    )
    return {shared: math.gcd(*(coefficient for terms in polynomials for coefficient in terms.values()))}


def source_of(terms: Terms) -> str:
    """Python source as a person would write it, with products left as products."""
    variable = {monomial: coefficient for monomial, coefficient in terms.items() if monomial}
    if not any(len(monomial) > 1 for monomial in variable) or len(variable) < 2:
        return _sum_source(terms)
    if len(factors := _factors(terms)) > 1:
        return " * ".join(
            f"({_sum_source(part)})" if _is_compound(part) else _sum_source(part) for part in factors
        )
    if constant := terms.get(()):
        return f"{source_of(variable)} {'-' if constant < 0 else '+'} {abs(constant)}"
    return _sum_source(terms)


def _order(monomial: Monomial) -> tuple[int, Monomial]:
    return -len(monomial), monomial


def _without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    rest = list(monomial)
    for atom in factors:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def _factors(terms: Terms) -> list[Terms]:
    if len(terms) == 1:
        return [terms]
    common = common_factor(terms)
    if common != {(): 1}:
        return [common, *_factors(divide(terms, common) or {})]
    # In a product of sums over different atoms, the terms that hold one atom spell out the other factors.
    for atom in leading(terms):
        holding = {monomial: coefficient for monomial, coefficient in terms.items() if atom in monomial}
        other = divide(holding, common_factor(holding)) or {}
        if len(other) > 1 and (first := divide(terms, other)) and len(first) > 1:
            return [*_factors(first), *_factors(other)]
    return [terms]


def _is_compound(terms: Terms) -> bool:
    (monomial, coefficient), *others = terms.items()
    return bool(others) or (coefficient == 1 and len(monomial) == 1 and monomial[0].kind in ("//", "%"))


def _sum_source(terms: Terms) -> str:
    source = ""
    for monomial in sorted(terms, key=lambda monomial: (terms[monomial] < 0, _order(monomial))):
        coefficient = terms[monomial]
        # Division binds like multiplication and less tightly than a leading minus.
        stands_alone = len(monomial) == 1 and abs(coefficient) == 1 and (bool(source) or coefficient > 0)
        factors = [
            f"({atom})" if atom.kind in ("//", "%") and not stands_alone else atom
            for atom in sorted(monomial, key=lambda atom: atom.kind != "name")
        ]
        if abs(coefficient) != 1 or not monomial:
            factors.insert(0, str(abs(coefficient)))
        signs = (" + ", " - ") if source else ("", "-")
        source += signs[coefficient < 0] + " * ".join(factors)
    return source
