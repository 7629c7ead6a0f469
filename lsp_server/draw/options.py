"""What to draw and how. The command line, the server and the Python API share these options."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin

from lsp_server.base.errors import UsageError
from lsp_server.base.wording import closest, listed, quote

Detail = Literal["compact", "detailed"]
Theme = Literal["light", "dark", "high-contrast", "high-contrast-light"]
Direction = Literal["down", "right"]
Colouring = Literal["operator", "parameters", "macs", "time", "error", "range"]


@dataclass(frozen=True)
class DrawOptions:
    detail: Detail = "compact"
    theme: Theme = "light"
    direction: Direction = "down"
    weights: bool = True
    constants: bool = True
    shape_arithmetic: bool | None = None
    """None shows it only in a graph that is small enough to be drawn whole."""
    argument_names: bool = True
    edge_shapes: bool = True
    graph: str = ""
    """The subgraph or local function to draw. The main graph has the empty name."""
    open: tuple[str, ...] = ()
    """Modules to open, with * as a wildcard. Where not all of them fit, the later ones win."""
    close: tuple[str, ...] = ()
    around: tuple[str, ...] = ()
    """Draws only what lies within `steps` of these nodes or tensors."""
    steps: int = 2
    sources: tuple[str, ...] = ()
    """Draws only what lies downstream of these tensors or nodes."""
    targets: tuple[str, ...] = ()
    """Draws only what lies upstream of these. With `sources`, that leaves the paths between them."""
    colour: Colouring = "operator"
    """Any but the first names a measure. The last three need a run of the model."""

    @property
    def is_focused(self) -> bool:
        return bool(self.around or self.sources or self.targets)


def options_from(table: Mapping[str, object]) -> DrawOptions:
    """Options from JSON or from keyword arguments. An entry that is None keeps its default."""
    kinds = {field.name: field.type for field in fields(DrawOptions)}
    for name in table:
        if name not in kinds:
            meant = closest(name, kinds)
            advice = (
                f"Did you mean {quote(meant)}?" if meant else f"There are {listed(list(kinds), len(kinds))}"
            )
            raise UsageError(f"There is no drawing option {quote(name)}. {advice}")
    return DrawOptions(
        **{name: _checked(name, value, kinds[name]) for name, value in table.items() if value is not None}
    )


def _checked(name: str, value: object, kind: object) -> Any:
    if get_origin(kind) is tuple:
        names = [value] if isinstance(value, str) else value
        if isinstance(names, list | tuple) and all(isinstance(entry, str) for entry in names):
            return tuple(names)
        is_valid, wanted = False, "a list of names"
    elif get_origin(kind) is Literal:
        choices = get_args(kind)
        is_valid, wanted = value in choices, listed(list(map(quote, choices)), conjunction="or")
    elif kind is int:
        is_valid, wanted = type(value) is int and value >= 0, "a whole number of at least 0"
    elif kind is str:
        is_valid, wanted = isinstance(value, str), "a name"
    else:
        is_valid, wanted = isinstance(value, bool), "true or false"
    if not is_valid:
        raise UsageError(f"The drawing option {quote(name)} must be {wanted}, not {quote(str(value))}")
    return value
