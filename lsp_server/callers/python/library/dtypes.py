"""NumPy's dtypes by name, and how NumPy promotes them."""

from collections.abc import Callable
from functools import cache, lru_cache, reduce
from itertools import product

import numpy as np

from lsp_server.callers.array_types import Dtype, OneOf, choices_of
from lsp_server.callers.python.array_values import one_of
from lsp_server.callers.python.values import External, ItemRow, Value, text_of

NUMERIC = frozenset(
    {"bool", "float16", "float32", "float64", "complex64", "complex128"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)
LONG = np.dtype("long").name
"""C's long, which has 32 bits on Windows. It is the default integer of NumPy 1."""
OF_PYTHON: dict[type, Dtype] = {bool: "bool", int: one_of({"int64"}, {LONG}), float: "float64"}
OF_ANY_NUMBER = one_of({"bool", "int64", "float64"}, {"bool", LONG, "float64"})
FLOATS = frozenset({"float16", "float32", "float64"})
# Nothing that could reach a model is wider than float64, and no smaller float holds these integers.
_WITH_ANYTHING: dict[str | None, Dtype] = {
    "float64": "float64",
    "int64": one_of({"int64", "float64"}),
    "int32": one_of({"int32", "int64", "float64"}),
}
_PYTHON_ORDER = {bool: 0, int: 1, float: 2}
_TORCH_ALIASES = {"float": "float32", "long": "int64", "int": "int32", "short": "int16"}
_KIND_ORDER = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


def dtype_of(value: Value | None) -> str | None:
    """The dtype that a `dtype=` argument stands for."""
    if isinstance(value, External):
        return _of_a_library(value.name)
    text = text_of(value)
    return named(text) if text and len(text) < 12 and text.lstrip("<=").isalnum() else None


@lru_cache(maxsize=256)
def _of_a_library(full_name: str) -> str | None:
    module, _, name = full_name.rpartition(".")
    if module == "torch":
        return named(_TORCH_ALIASES.get(name, name))
    return named(name) if module in ("numpy", "builtins") and len(name) > 2 else None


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


def adds_axes(value: Value | None) -> bool:
    """Whether a `dtype=` argument has a shape of its own, as `(np.float32, 3)` and "3f4" have."""
    if text := text_of(value):
        return text.lstrip("<>=").startswith(tuple("(123456789"))
    return isinstance(value, ItemRow)


@cache
def is_of_kind(dtype: Dtype, kinds: str) -> bool:
    return dtype is not None and all(kind_of(name) in kinds for name in choices_of(dtype).names)


def is_inexact(dtype: Dtype) -> bool:
    return is_of_kind(dtype, "fc")


def each(rule: Callable[..., Dtype], *dtypes: Dtype, legacy: Callable[..., Dtype] | None = None) -> Dtype:
    """Applies a rule for plain dtypes to all that these may be. `legacy` is the rule of NumPy 1."""
    if legacy is None and not any(isinstance(dtype, OneOf) for dtype in dtypes):
        return rule(*dtypes)

    def outcomes(version: str, apply: Callable[..., Dtype]) -> list[str | None]:
        def names(dtype: Dtype) -> frozenset[str | None]:
            return getattr(choices_of(dtype), version) if dtype else frozenset({None})

        return [name for plain in product(*map(names, dtypes)) for name in names(apply(*plain))]

    exception = max(dtype.exception if isinstance(dtype, OneOf) else "" for dtype in dtypes)
    return one_of(
        outcomes("names", rule), outcomes("legacy", legacy or rule), outcomes("usual", rule), exception
    )


@cache
def _promoted(first: str | None, second: str | None) -> Dtype:
    if first and second:
        return np.promote_types(first, second).name
    return _WITH_ANYTHING.get(first or second)


@cache
def promoted(first: Dtype, second: Dtype) -> Dtype:
    return each(_promoted, first, second)


def promoted_all(dtypes: list[Dtype]) -> Dtype:
    if len(dtypes) == 1:
        return dtypes[0]
    # Promotion is not associative: int8, uint8 and float16 give float16 only when the floats come first.
    return reduce(promoted, sorted(dict.fromkeys(dtypes), key=lambda dtype: not is_inexact(dtype)))


def of_joined(dtypes: list[Dtype]) -> Dtype:
    """An unknown part may be text, which makes text of the rest. So the result is then only partly known."""
    dtype = promoted_all(dtypes)
    return choices_of(dtype) if dtype and None in dtypes else dtype


@cache
def with_python_number(dtype: Dtype, kind: type, is_scalar: bool = False) -> Dtype:
    """A Python number takes the array's dtype unless it is of a higher kind. NumPy 1 widens a scalar."""

    def rule(plain: str | None) -> Dtype:
        return (
            plain if plain is None or _KIND_ORDER[kind_of(plain)] >= _PYTHON_ORDER[kind] else OF_PYTHON[kind]
        )

    return each(rule, dtype, legacy=(lambda plain: promoted(plain, OF_PYTHON[kind])) if is_scalar else None)


@cache
def with_scalar(dtype: Dtype, scalar: Dtype) -> Dtype:
    """In NumPy 1, a scalar does not widen an array of its own kind or of a higher one."""

    def legacy(plain: str | None, other: str | None) -> Dtype:
        if plain is None or other is None:
            return one_of(FLOATS) if is_inexact(plain or other) else None
        return (
            plain if _KIND_ORDER[kind_of(plain)] >= _KIND_ORDER[kind_of(other)] else _promoted(plain, other)
        )

    return each(_promoted, dtype, scalar, legacy=legacy)


def of_float_function(dtype: Dtype) -> Dtype:
    """The result of `sqrt`, `exp` and their like: the smallest float that holds the input."""
    return dtype and promoted(dtype, "float16")


def of_magnitude(dtype: Dtype) -> Dtype:
    return each(lambda plain: {"complex64": "float32", "complex128": "float64"}.get(plain, plain), dtype)


@cache
def of_mean(dtype: Dtype) -> Dtype:
    return each(lambda plain: plain and (plain if is_inexact(plain) else "float64"), dtype)


@cache
def of_sum(dtype: Dtype) -> Dtype:
    def rule(plain: str | None) -> Dtype:
        if plain is None or is_inexact(plain) or plain.endswith("64"):
            return plain
        return one_of({"uint64"}, {f"u{LONG}"}) if kind_of(plain) == "u" else OF_PYTHON[int]

    return each(rule, dtype)
