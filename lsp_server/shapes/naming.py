"""Gives every size a name that is a Python identifier, and remembers what the made-up ones stand for."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

from lsp_server.base.wording import quote
from lsp_server.model.graph import Node, Value
from lsp_server.shapes.dims import Dim, Expr, names_in

_LONGEST_STEM = 24
# Exporters write these for "any size", so two axes that share one need not be alike.
_PLACEHOLDER = re.compile(r"[\W\d_]*|none|null|unknown|unk|dynamic|any", re.IGNORECASE)


class Names:
    def __init__(self, declared: Iterable[str], pinned: Mapping[str, int]) -> None:
        self.meanings: dict[str, str] = {}
        self.input_dims: dict[str, str] = {}
        self.axes: dict[str, list[tuple[Value, int]]] = {}
        """For each dim of the inputs, the axes that declare it."""
        self._pinned = pinned
        self._taken = {name for name in declared if _is_usable(name)}
        self._counts: Counter[str] = Counter()
        self._serials: dict[str, int] = {}
        self._by_text: dict[str, Expr] = {}
        self._abbreviations: dict[Expr, Expr] = {}

    def of_input_axis(self, value: Value, axis: int, text: str) -> Dim:
        """The size of a dynamic axis of an input. `text` is its declared name, or empty."""
        dim = self._named(text) or self._made_up(
            f"{_stem(value.name)}_dim{axis}", f"axis {axis} of input {quote(value.name)}, which has no name"
        )
        self.input_dims[str(dim)] = text
        self.axes.setdefault(str(dim), []).append((value, axis))
        return self._pinned.get(text, self._pinned.get(str(dim), dim))

    def declared(self, text: str) -> Dim | None:
        """The size that a name stands for in a declaration."""
        dim = self._named(text)
        return dim and self._pinned.get(text, self._pinned.get(str(dim), dim))

    def arising_at(self, node: Node, what: str) -> Expr:
        """A new name for a size that cannot be told before the node runs."""
        return self._numbered(node, f"{what}, known only when {node.label} runs")

    def abbreviation(self, dim: Expr, node: Node) -> Expr:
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

    def _named(self, text: str) -> Expr | None:
        if text not in self._by_text:
            if _is_usable(text) and not _PLACEHOLDER.fullmatch(text):
                self._taken.add(text)
                self._by_text[text] = Expr(text)
            elif not _PLACEHOLDER.fullmatch(text):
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


def _is_usable(name: str) -> bool:
    """Whether Python reads it as a variable of just that name, beside calls of min and max."""
    is_variable = name.isidentifier() and not keyword.iskeyword(name) and name not in ("min", "max")
    return is_variable and unicodedata.is_normalized("NFKC", name)


def _stem(text: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9]+", "_", text.replace("+", " plus "))[-_LONGEST_STEM:].strip("_")
    return stem if stem[:1].isalpha() else f"dim_{stem}".rstrip("_")
