"""What a front end knows of an array's dtype and shape, whatever the language."""

from dataclasses import dataclass

from lsp_server.model.declared_types import shape_text

Shape = tuple[int | None, ...]


@dataclass(frozen=True, slots=True)
class ArrayType:
    dtype: str | None = None
    shape: Shape | None = None
    leading: Shape = ()
    """The first sizes of an array whose rank is not known, such as an image that may be grey."""

    def __str__(self) -> str:
        return f"{self.dtype or '?'}{self.shape_text}"

    @property
    def shape_text(self) -> str:
        return shape_text((*self.leading, "...") if self.shape is None else self.shape)

    @property
    def known_sizes(self) -> Shape:
        return self.leading if self.shape is None else self.shape
