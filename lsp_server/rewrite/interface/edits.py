"""The edits of `onnx-lsp edit`, as a plain value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lsp_server.base.errors import UsageError
from lsp_server.base.wording import quote
from lsp_server.model.declared_types import DeclaredDim

REST = "..."
"""In a shape, the axes that stay as they are."""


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


def parse_shape(text: str) -> tuple[DeclaredDim, ...]:
    """Reads "batch,3,224,224", with or without brackets. "?" and -1 are a dynamic axis without a name."""
    inside = text.strip().removeprefix("[").removesuffix("]")
    dims: list[DeclaredDim] = []
    for word in map(str.strip, inside.split(",") if inside.strip() else ()):
        if word.isdecimal():
            dims.append(int(word))
        elif word in ("?", "-1"):
            dims.append(None)
        elif word == REST or word[:1].isidentifier() or "*" in word:
            dims.append(word)
        else:
            raise UsageError(
                f"{quote(text)} is not a shape such as batch,3,224,224: {quote(word)} is no size or name"
            )
    return tuple(dims)
