"""Immutable records that are quick to make."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

_Record = TypeVar("_Record")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(of_class: type[_Record]) -> type[_Record]:
    """A data class that only the type checker keeps frozen. Freezing at run time triples the cost of each."""
    return dataclass(slots=True, unsafe_hash=True)(of_class)
