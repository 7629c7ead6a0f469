"""Gives every size a name that is a Python identifier, and remembers what the made-up ones stand for."""

import ast
import keyword
import operator
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from lsp_server.base.wording import quote
from lsp_server.model.graph import Node, Value
from lsp_server.shapes.assumptions import Assumption
from lsp_server.shapes.dims import Dim, Expr, names_in

LONGEST_DIM = 120
"""Characters. A longer expression gets a name."""
_LONGEST_STEM = 48
# Exporters write these for "any size", so two axes that share one need not be alike.
_PLACEHOLDER = re.compile(r"[\W\d_]*|none|null|unknown|unk|dynamic|any", re.IGNORECASE)
_ARITHMETIC = re.compile(r"(?>[A-Za-z_]\w*+|\d++(?!\w)|[-+*/() ])++")
_OPERATIONS: dict[type[ast.operator], Callable[[Dim, Dim], Dim]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


class Names:
    def __init__(self, declared: Iterable[str], pinned: Mapping[str, int], assumed: Assumption) -> None:
        self.meanings: dict[str, str] = {}
        self.input_dims: dict[str, str] = {}
        self.axes: dict[str, list[tuple[Value, int]]] = {}
        """For each dim of the inputs, the axes that declare it."""
        self.has_read_expression = False
        self._pinned = pinned
        self.assumed = assumed
        self._taken = {name for name in declared if _is_usable(name)}
        self._declared = frozenset(name for name in self._taken if not is_placeholder(name))
        self._counts: Counter[str] = Counter()
        self._serials: dict[str, int] = {}
        self._by_text: dict[str, Expr] = {}
        self._abbreviations: dict[Expr, Expr] = {}
        self._broadcasts: dict[frozenset[Dim], Expr] = {}
        self._operands: dict[Dim, frozenset[Dim]] = {}

    def of_input_axis(self, value: Value, axis: int, text: str) -> Dim:
        """The size of a dynamic axis of an input. `text` is its declared name, or empty."""
        if (size := self._expression(text)) is not None:
            self.input_dims.setdefault(_stem(text), text)
            return size
        dim = self._named(text)
        is_repeat = str(dim) in self.axes and self._pinned.keys().isdisjoint((text, str(dim)))
        if dim is None or (is_repeat and Assumption.SHARED_NAMES not in self.assumed):
            meaning = f"axis {axis} of input {quote(value.name)}, which has no name"
            dim = self._made_up(f"{_stem(value.name)}_dim{axis}", meaning)
        self.input_dims[str(dim)] = text
        self.axes.setdefault(str(dim), []).append((value, axis))
        return self._pinned.get(text, self._pinned.get(str(dim), dim))

    def declared(self, text: str) -> Dim | None:
        """The size that a name stands for in a declaration."""
        if (size := self._expression(text)) is not None:
            return size
        dim = self._named(text)
        return dim and self._pinned.get(text, self._pinned.get(str(dim), dim))

    @property
    def shared(self) -> dict[str, list[Value]]:
        """Each name that several axes have and that is not pinned, with the inputs that use it."""
        return {
            self.input_dims[name]: [value for value, _ in axes]
            for name, axes in self.axes.items()
            if len(axes) > 1 and self._pinned.keys().isdisjoint((name, self.input_dims[name]))
        }

    def arising_at(self, node: Node, what: str) -> Expr:
        """A new name for a size that cannot be told before the node runs."""
        return self._numbered(node, f"{what}, known only when {node.label} runs")

    def of_broadcast(self, node: Node, *sizes: Dim) -> Expr:
        """One name for all broadcasts of the same sizes, in any order and grouping."""
        operands = frozenset(each for size in sizes for each in self._operands.get(size, (size,)))
        if operands not in self._broadcasts:
            name = self._broadcasts[operands] = self.arising_at(node, "a size that is broadcast")
            self._operands[name] = operands
        return self._broadcasts[operands]

    def shortened(self, dim: Dim, node: Node) -> Dim:
        if isinstance(dim, int) or len(str(dim)) <= LONGEST_DIM:
            return dim
        if dim not in self._abbreviations:
            self._abbreviations[dim] = self._numbered(node, f"{dim}, which {node.label} computes")
        return self._abbreviations[dim]

    @property
    def serial(self) -> int:
        """How many names have been made up so far."""
        return len(self._serials)

    def is_newer(self, name: str, serial: int) -> bool:
        return self._serials.get(name, -1) >= serial

    def are_of_inputs(self, *dims: Dim) -> bool:
        return names_in(*dims) <= self.axes.keys()

    def _expression(self, text: str) -> Dim | None:
        """What a name such as "past + seq" comes to, if the inputs declare each name in it by itself."""
        if Assumption.EXPRESSIONS not in self.assumed or text.isidentifier() or len(text) > LONGEST_DIM:
            return None
        if _ARITHMETIC.fullmatch(text) and self._pinned.keys().isdisjoint((text, _stem(text))):
            with suppress(SyntaxError, LookupError, ArithmeticError):
                size = (
                    None
                    if is_placeholder(text)
                    else self._value_of(ast.parse(text.strip(), mode="eval").body)
                )
                if isinstance(size, Expr) or (size is not None and size >= 0):
                    self.has_read_expression = True
                    return size
        return None

    def _value_of(self, term: ast.expr) -> Dim:
        match term:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name) if name in self._declared:
                return self._pinned.get(name, Expr(name))
            case ast.BinOp(left, operation, right):
                return _OPERATIONS[type(operation)](self._value_of(left), self._value_of(right))
        raise LookupError

    def _named(self, text: str) -> Expr | None:
        if text not in self._by_text:
            if is_plain_name(text):
                self._taken.add(text)
                self._by_text[text] = Expr(text)
            elif not is_placeholder(text):
                self._by_text[text] = self._made_up(_stem(text), f"the dim declared as {quote(text)}")
        return self._by_text.get(text)

    def _numbered(self, node: Node, meaning: str) -> Expr:
        stem = "nms" if node.op_type == "NonMaxSuppression" else _stem(node.op_type.lower())
        return self._made_up(stem, meaning, is_numbered=True)

    def _made_up(self, stem: str, meaning: str, is_numbered: bool = False) -> Expr:
        name = "" if is_numbered else stem
        while name in self._taken or not _is_usable(name):
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        self.meanings[name] = meaning
        self._serials[name] = len(self._serials)
        return Expr(name)


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text))


def is_plain_name(text: str) -> bool:
    """Whether the engine knows a dim that is declared so by that very name."""
    return _is_usable(text) and not is_placeholder(text)


def _is_usable(name: str) -> bool:
    """Whether Python reads it as a variable of just that name, beside calls of min and max."""
    is_variable = name.isidentifier() and not keyword.iskeyword(name) and name not in ("min", "max")
    return is_variable and unicodedata.is_normalized("NFKC", name)


def _stem(text: str) -> str:
    """The last words of a text."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", text.replace("+", " plus ")).strip("_")
    if len(stem) > _LONGEST_STEM:
        stem = stem[-_LONGEST_STEM - 1 :].split("_", 1)[-1]
    return stem if stem[:1].isalpha() else f"dim_{stem}".rstrip("_")
