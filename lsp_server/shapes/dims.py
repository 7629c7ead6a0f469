"""Sizes: integers, and integer expressions over named dims."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Expr:
    """A size that is not a constant. Equal expressions are equal sizes; `str` gives Python source."""

    name: str

    def __str__(self) -> str:
        return self.name


Dim = int | Expr
