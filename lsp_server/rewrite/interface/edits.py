"""The edits of `onnx-lsp edit`, as a plain value."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from lsp_server.base.errors import UsageError
from lsp_server.base.wording import quote
from lsp_server.model.declared_types import DeclaredDim

REST = "..."
"""In a shape, the axes that stay as they are."""
_MOST_DIGITS = 100
_LACKS_A_COMMA = re.compile(r"\w\s+\d")


@dataclass(frozen=True)
class Edits:
    """Names are those of the model before the edits, or those that `rename` gives."""

    rename: Mapping[str, str] = field(default_factory=dict)
    """Tensors and dims. A name that is both means the tensor."""
    dims: Mapping[str, int] = field(default_factory=dict)
    shapes: Mapping[str, Sequence[DeclaredDim]] = field(default_factory=dict)
    """By an input's name, or by a pattern with `*`."""
    dtypes: Mapping[str, str] = field(default_factory=dict)
    add_outputs: Sequence[str] = ()
    drop_outputs: Sequence[str] = ()
    strip_metadata: bool = False

    def __post_init__(self) -> None:
        dims = (dim for shape in self.shapes.values() for dim in shape)
        for each in (*self.rename.values(), *dims):
            # Python keeps the bytes of a command line that are not UTF-8 as lone surrogates.
            if isinstance(each, str) and re.search("[\ud800-\udfff]", each):
                raise UsageError(f"The name {quote(each)} is not valid UTF-8")


def parse_shape(shape: str | Iterable[object]) -> tuple[DeclaredDim, ...]:
    """Reads "batch,3,224,224", with or without brackets, or a list. "?" is a dynamic axis without a name."""
    if isinstance(shape, str):
        inside = shape.strip().removeprefix("[").removesuffix("]")
        words = inside.split(",") if inside.strip() else []
    else:
        words = [REST if entry is ... else str(entry) for entry in shape]
    dims: list[DeclaredDim] = []
    for word in map(str.strip, words):
        if word.isdecimal() and len(word) <= _MOST_DIGITS:
            dims.append(int(word))
        elif word in ("?", "*", "-1", "None"):
            dims.append(None)
        elif word == REST or ((word[:1].isidentifier() or "*" in word) and not _LACKS_A_COMMA.search(word)):
            dims.append(word)
        else:
            given = quote(",".join(words))
            raise UsageError(
                f"{given} is not a shape such as batch,3,224,224: {quote(word)} is no size or name"
            )
    return tuple(dims)
