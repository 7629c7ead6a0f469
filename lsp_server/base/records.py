"""Immutable records that are quick to make."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

_Record = TypeVar("_Record")
new_tuple = tuple.__new__
"""Makes a named tuple from all its fields, in half the time of its constructor. For the hottest code only."""


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(of_class: type[_Record]) -> type[_Record]:
    """A data class that only the type checker keeps frozen. Freezing at run time triples the cost of each."""
    return dataclass(slots=True, unsafe_hash=True)(of_class)
