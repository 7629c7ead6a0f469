"""NumPy's dtypes by name, and how NumPy 2 promotes them."""

from functools import cache, reduce

import numpy as np

from lsp_server.callers.python.values import External, Value, text_of

NUMERIC = frozenset(
    {"bool", "float16", "float32", "float64", "complex64", "complex128"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)
OF_PYTHON = {bool: "bool", int: "int64", float: "float64"}
_TORCH_ALIASES = {"float": "float32", "long": "int64", "int": "int32", "short": "int16"}
_KIND_ORDER = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


def dtype_of(value: Value | None) -> str | None:
    """The dtype that a `dtype=` argument stands for."""
    if isinstance(value, External):
        module, _, name = value.name.rpartition(".")
        if module == "torch":
            return named(_TORCH_ALIASES.get(name, name))
        return named(name) if module in ("numpy", "builtins") and len(name) > 2 else None
    text = text_of(value)
    return named(text) if text and len(text) < 12 and text.lstrip("<=").isalnum() else None


def named(text: str) -> str | None:
    if text in NUMERIC:
        return text
    # NumPy warns about the alias "a" where it does not reject it.
    if text.lstrip("<=").startswith("a"):
        return None
    try:
        name = np.dtype(text).name
    except (TypeError, ValueError, SyntaxError, Warning):
        return None
    return name if name in NUMERIC else None


@cache
def kind_of(dtype: str) -> str:
    return np.dtype(dtype).kind


def is_inexact(dtype: str) -> bool:
    return kind_of(dtype) in "fc"


@cache
def promoted(first: str | None, second: str | None) -> str | None:
    if first and second:
        return np.promote_types(first, second).name
    # Nothing that could reach a model is wider than float64.
    return "float64" if "float64" in (first, second) else None


def promoted_all(dtypes: list[str | None]) -> str | None:
    # Promotion is not associative: int8, uint8 and float16 give float16 only when the floats come first.
    return reduce(promoted, sorted(dtypes, key=lambda dtype: not (dtype and is_inexact(dtype))))


def with_python_number(dtype: str | None, kind: type) -> str | None:
    """A Python number takes the array's dtype unless it is of a higher kind."""
    if dtype is None or _KIND_ORDER[kind_of(dtype)] >= _KIND_ORDER[kind_of(OF_PYTHON[kind])]:
        return dtype
    return OF_PYTHON[kind]


def of_float_function(dtype: str | None) -> str | None:
    """The result of `sqrt`, `exp` and their like: the smallest float that holds the input."""
    return dtype and promoted(dtype, "float16")


def of_mean(dtype: str | None) -> str | None:
    return dtype and (dtype if is_inexact(dtype) else "float64")


def of_sum(dtype: str | None) -> str | None:
    if dtype is None or is_inexact(dtype):
        return dtype
    return "uint64" if kind_of(dtype) == "u" else "int64"
