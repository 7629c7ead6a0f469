"""Expressions and their bounds, judged by Python's own integers."""

import itertools
import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_server.shapes import Expr, equal, evaluate
from lsp_server.shapes.facts import Facts

a, b = Expr("a"), Expr("b")
_GRID = [{"a": first, "b": second} for first, second in itertools.product(range(9), (0, 1, 2, 7))]


@pytest.mark.parametrize(
    ("dim", "source"),
    [
        (b + a, "a + b"),
        ((a + b) * 4 - b * 4, "4 * a"),
        ((((a - 1) // 2 + 1 - 1) // 2 + 1 - 1) // 4 + 1, "(a + 15) // 16"),
        ((6 * a + 2) // 4, "(3 * a + 1) // 2"),
        (a + (7 - a % 7) % 7, "7 * ((a + 6) // 7)"),
        (a % 4, "a % 4"),
        ((a - 2) * (b - 2), "(a - 2) * (b - 2)"),
        ((a // 2) * (b // 2) + 1, "(a // 2) * (b // 2) + 1"),
        ((a * a + a * b) // (a + b), "a"),
        (-(a // 2), "-(a // 2)"),
        (Facts().minimum(a, 4 * ((a + 3) // 4)), "a"),
        (Facts().simplified(a - Facts().maximum(a - 3, 0)), "min(a, 3)"),
        (Facts().minimum(512, a, a + 1), "min(a, 512)"),
        (Facts().simplified(a // 4 + (a // 4) % 2), "2 * ((a + 4) // 8)"),
        (Facts().simplified(Facts().maximum(Facts().minimum(a, 1) + a - 1, 0)), "a"),
    ],
)
def test_expressions_read_as_a_person_would_write_them(dim, source):
    assert str(dim) == source


def test_comparing_has_three_answers():
    assert equal(a + b, b + a) is True
    assert equal(a, a + 1) is False
    assert equal(2 * a, 2 * b + 1) is False
    assert equal(a, b) is None
    assert equal(a, None) is None


def test_names_can_be_listed_and_replaced():
    dim = (a + 1) // 2 + b
    assert dim.names == {"a", "b"}
    assert dim.substitute({"a": 5}) == b + 3
    assert evaluate(dim, {"a": 5, "b": 1}) == 4
    assert evaluate(dim, {"a": 5}) is None
    assert evaluate(a // b, {"a": 5, "b": 0}) is None


def _binary(symbolic, plain):
    return lambda left, right: (
        symbolic(left[0], right[0]),
        lambda sizes: plain(left[1](sizes), right[1](sizes)),
    )


def _constants(numbers):
    return numbers.map(lambda number: (number, lambda _: number))


def _extended(smaller):
    sums = [st.builds(_binary(op, op), smaller, smaller) for op in (operator.add, operator.sub, operator.mul)]
    divisors = _constants(st.sampled_from([2, 3, 4, -2])) | st.just((b + 1, lambda sizes: sizes["b"] + 1))
    quotients = [st.builds(_binary(op, op), smaller, divisors) for op in (operator.floordiv, operator.mod)]
    extremes = [
        st.builds(_binary(*pair), smaller, smaller)
        for pair in ((Facts().minimum, min), (Facts().maximum, max))
    ]
    return st.one_of(*sums, *quotients, *extremes)


_NAMES = st.sampled_from([(a, operator.itemgetter("a")), (b, operator.itemgetter("b"))])
_EXPRESSIONS = st.recursive(_NAMES | _constants(st.integers(-3, 5)), _extended, max_leaves=8)
"""Pairs of a dim and a function that computes it without our algebra."""


@settings(max_examples=400)
@given(_EXPRESSIONS)
def test_an_expression_keeps_its_value_and_stays_within_its_bounds(pair):
    dim, compute = pair
    facts = Facts()
    for sizes in _GRID:
        value = compute(sizes)
        assert eval(str(dim), {}, sizes) == evaluate(facts.simplified(dim), sizes) == value
        assert facts.lowest(dim) <= value <= facts.highest(dim)


@settings(max_examples=300)
@given(_EXPRESSIONS, _EXPRESSIONS, _EXPRESSIONS)
def test_what_follows_from_an_assumption_holds_wherever_it_does(left, right, other):
    facts = Facts()
    before = facts.lowest(other[0])
    with facts.supposing():
        is_possible = facts.assume_equal(left[0], right[0])
        for sizes in _GRID:
            if left[1](sizes) == right[1](sizes):
                assert is_possible
                assert facts.lowest(other[0]) <= other[1](sizes) <= facts.highest(other[0])
    assert facts.lowest(other[0]) <= min(map(other[1], _GRID)) >= before
