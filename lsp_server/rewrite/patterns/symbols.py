"""What the functions of a pass hold in place of tensors and attributes. Using a symbol records a term."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from lsp_server.rewrite.patterns.mistakes import Mistake, Origins
from lsp_server.rewrite.patterns.terms import Application, Literal, Spread, Term, Variable


def _binary(function: str, is_reflected: bool = False) -> Callable[[Symbol, Any], Symbol]:
    def method(self: Symbol, other: Any) -> Symbol:
        return call(self.origins, function, *((other, self) if is_reflected else (self, other)))

    return method


def _query(function: str) -> Any:
    return property(lambda self: call(self.origins, function, self))


class Symbol:
    # NumPy must leave `array * symbol` to us, rather than multiply element by element.
    __array_ufunc__ = None

    def __init__(self, term: Term, origins: Origins, owner: object = None) -> None:
        self.term = origins.note(term)
        self.origins = origins
        self.owner = owner
        """The builder whose steps it refers to, if any."""

    dtype, shape, rank, size = map(_query, ("dtype", "shape", "rank", "size"))
    value, is_constant, is_given, length = map(_query, ("value", "is_constant", "is_given", "length"))

    __eq__, __ne__ = _binary("equal"), _binary("unequal")  # type: ignore[assignment]
    __lt__, __le__ = _binary("less"), _binary("at_most")
    __gt__, __ge__ = _binary("greater"), _binary("at_least")
    __and__, __rand__ = _binary("and"), _binary("and", True)
    __or__, __ror__ = _binary("or"), _binary("or", True)
    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", True)
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _binary("floor_divide", True)
    __mod__, __rmod__ = _binary("modulo"), _binary("modulo", True)
    __pow__, __rpow__ = _binary("power"), _binary("power", True)
    broadcasts_to, reshape, astype = _binary("broadcasts_to"), _binary("reshape"), _binary("astype")

    def __invert__(self) -> Symbol:
        return call(self.origins, "not", self)

    def __neg__(self) -> Symbol:
        return call(self.origins, "negate", self)

    def __abs__(self) -> Symbol:
        return call(self.origins, "absolute", self)

    def __getitem__(self, index: Any) -> Symbol:
        if isinstance(index, slice):
            return call(self.origins, "slice", self, index.start, index.stop, index.step)
        if isinstance(index, tuple):
            raise Mistake("Index one axis at a time, as in `w.value[0][1]`")
        return call(self.origins, "index", self, index)

    def is_in(self, *choices: Any) -> Symbol:
        return reduce(_binary("or"), [call(self.origins, "equal", self, choice) for choice in choices])

    def sorted(self) -> Symbol:
        return call(self.origins, "sorted", self)

    def item(self) -> Symbol:
        return call(self.origins, "item", self)

    def transpose(self, order: Any = None) -> Symbol:
        return call(self.origins, "transpose", self, order)

    def __iter__(self) -> Iterator[Symbol]:
        if not isinstance(self.term, Variable):
            raise Mistake(
                "This cannot be unpacked or looped over. For an operator with several outputs say how many, "
                "as in `op.Split(x, outputs=2)`. Pick the elements of a list by index"
            )
        yield Symbol(Spread(self.term.name), self.origins)

    def __bool__(self) -> NoReturn:
        raise Mistake(
            "A pass runs once, before there is a model, so `if`, `and`, `or`, `not` and `in` cannot look at "
            "a match. Use `op.require(...)` or `op.choose(...)`, with `&`, `|`, `~` and `.is_in(...)`"
        )

    def __len__(self) -> NoReturn:
        # Unpacking asks for a length first, and goes on without one only after a TypeError.
        raise TypeError("the length is not known before there is a match. Use `.length`")


def call(origins: Origins, function: str, *arguments: Any) -> Symbol:
    symbols = [symbol_of(argument, origins) for argument in arguments]
    owner = next((symbol.owner for symbol in symbols if symbol.owner), None)
    return Symbol(Application(function, tuple(symbol.term for symbol in symbols)), origins, owner)


def symbol_of(value: Any, origins: Origins) -> Symbol:
    if isinstance(value, Symbol):
        return value
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        items = [symbol_of(item, origins) for item in value]
        literals = [item.term.value for item in items if isinstance(item.term, Literal)]
        if len(literals) < len(items):
            return call(origins, "list", *items)
        return Symbol(Literal(tuple(literals)), origins)
    if value is None or isinstance(value, bool | int | float | str):
        return Symbol(Literal(value), origins)
    raise Mistake(f"A pass cannot hold a {type(value).__name__}. Use numbers, strings, lists and arrays")
