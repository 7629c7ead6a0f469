"""The widgets of Streamlit, which give the numbers that an application feeds to its model."""

from lsp_server.callers.linking import HOLE
from lsp_server.callers.python.library import containers, plain_data, tables
from lsp_server.callers.python.library.call import Handler, Invocation
from lsp_server.callers.python.model_values import String
from lsp_server.callers.python.values import BOOLEAN, UNKNOWN, Number, Value

_BOUNDS = ("min_value", "max_value", "value", "step")


def _number(default: type, call: Invocation) -> Value:
    """A widget gives the kind of number that its bounds are. A slider over a pair gives a pair."""
    given = (call.option(at, name) for at, name in enumerate(_BOUNDS, 1))
    kinds = {bound.kind if isinstance(bound, Number) else None for bound in given if bound} or {default}
    return Number(kind) if len(kinds) == 1 and (kind := kinds.pop()) else plain_data.parsed(call)


def _option(call: Invocation) -> Value:
    """Only the kind is kept. Which string a user picks says nothing about those of other widgets."""
    picked = call.machine.store.element_of(containers.iterated(call.get(1, "options") or UNKNOWN))
    if isinstance(picked, String):
        return String(HOLE, is_path=picked.is_path)
    return Number(picked.kind) if isinstance(picked, Number) else UNKNOWN


WIDGETS: dict[str, Handler] = {
    "number_input": lambda call: _number(float, call),
    "slider": lambda call: _number(int, call),
    "selectbox": _option,
    "radio": _option,
    "checkbox": lambda _: BOOLEAN,
}
FUNCTIONS = tables.named("streamlit.", WIDGETS) | tables.named("streamlit.sidebar.", WIDGETS)
