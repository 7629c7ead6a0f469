"""What the named dims on a card stand for, and what the graph needs of them."""

from collections.abc import Iterable

from lsp_server.ide.cards.parts import Voice, some
from lsp_server.shapes import Inference, Type
from lsp_server.shapes.dims import names_in
from lsp_server.shapes.types import innermost


def dim_names(types: Iterable[Type]) -> list[str]:
    """The names in the shapes and known values of these types."""
    dims = (dim for kind in map(innermost, types) for dim in (*(kind.shape or ()), *(kind.values or ())))
    return list(dict.fromkeys(name for dim in dims for name in sorted(names_in(dim))))


def dim_rows(inference: Inference, names: list[str], voice: Voice) -> list[tuple[str, str]]:
    def meaning(name: str) -> str:
        return f"{voice.name(name)} is {voice.prose(inference.dims[name])}"

    needs = dict.fromkeys(text for name in names for text in inference.conditions.get(name, ()))
    return [
        ("Where", some([name for name in names if name in inference.dims], meaning, voice.most(3), "; ")),
        ("Works only when", some(list(needs), voice.prose, voice.most(), "; ")),
    ]
