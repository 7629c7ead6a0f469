"""The dtype and shape that a pattern asks of an input. Tracing turns a spec into conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lsp_server.base.wording import closest, quote
from lsp_server.model import dtypes
from lsp_server.rewrite.patterns.mistakes import Mistake
from lsp_server.rewrite.patterns.symbols import Symbol


@dataclass(frozen=True)
class TensorSpec:
    """The default value of a pattern's parameter: `def pattern(op, x=TensorSpec("float32", ["n", 3]))`.

    `dtype` is a NumPy name, or several. A size in `shape` is a number, None for any size, or a name that
    stands for one size throughout the pattern.
    """

    dtype: str | Sequence[str] | None = None
    shape: Sequence[int | str | None] | None = None
    constant: bool = False

    def __post_init__(self) -> None:
        for name in self._dtype_names:
            require_dtype_name(name)
        sizes = () if self.shape is None else self.shape
        if not isinstance(sizes, list | tuple) or not all(
            isinstance(size, int | str | None) for size in sizes
        ):
            raise Mistake('A shape is a list of numbers, names and None, such as ["batch", 3, None]')

    @property
    def _dtype_names(self) -> Sequence[str]:
        return [self.dtype] if isinstance(self.dtype, str) else self.dtype or []

    def tests(self, tensor: Symbol, named_sizes: dict[str, Symbol]) -> Iterator[Symbol]:
        """`named_sizes` holds where each name first stood in the pattern's specs."""
        if self._dtype_names:
            yield tensor.dtype.is_in(*self._dtype_names)
        if self.shape is not None:
            yield tensor.rank == len(self.shape)
        for axis, size in enumerate(self.shape or ()):
            if isinstance(size, str) and size not in named_sizes:
                named_sizes[size] = tensor.shape[axis]
            elif size is not None:
                yield tensor.shape[axis] == (named_sizes[size] if isinstance(size, str) else size)
        if self.constant:
            yield tensor.is_constant


def require_dtype_name(name: str, culprit: object = None) -> None:
    if not dtypes.dtype_named(name):
        names = [dtypes.dtype_name(dtype) or "" for dtype in sorted(dtypes.FLOATS | dtypes.INTEGERS)]
        meant = {"float": "float32", "double": "float64"}.get(name) or closest(str(name), names) or "float32"
        raise Mistake(f"There is no dtype {quote(str(name))}. Did you mean {quote(meant)}?", culprit)
