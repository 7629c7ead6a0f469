"""What the named dims on a card stand for, and what the graph needs of them."""

from collections.abc import Iterable

from lsp_server.ide.cards.parts import Voice, some
from lsp_server.shapes import Expr, Inference, TensorType, Type


def dim_names(types: Iterable[Type]) -> list[str]:
    """The names in the shapes and known values of these types."""
    names: dict[str, None] = {}
    for kind in types:
        while not isinstance(kind, TensorType):
            kind = kind.element
        for dim in (*(kind.shape or ()), *(kind.values or ())):
            names |= dict.fromkeys(sorted(dim.names) if isinstance(dim, Expr) else ())
    return list(names)


def dim_rows(inference: Inference, names: list[str], voice: Voice) -> list[tuple[str, str]]:
    def meaning(name: str) -> str:
        return f"{voice.name(name)} is {voice.prose(inference.dims[name])}"

    needs = dict.fromkeys(text for name in names for text in inference.conditions.get(name, ()))
    return [
        ("Where", some([name for name in names if name in inference.dims], meaning, 3, "; ")),
        ("Works only when", some(list(needs), voice.prose, separator="; ")),
    ]
