"""Notes what counts on the axes of a model's result, or of an array that is made from one."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile

from lsp_server.callers.call_sites import AxisUse
from lsp_server.callers.python.array_values import Array, Form
from lsp_server.callers.python.library.call import Invocation
from lsp_server.callers.python.library.results import MapResult, SequenceResult, use_container
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.callers.python.values import ItemRow, Number, Slice, Value, integer_of, items_of

_REDUCTIONS = (
    "max min amax amin nanmax nanmin argmax argmin mean nanmean average median std var sum prod any all"
)
_ALONG_AN_AXIS = "argsort sort cumsum cumprod squeeze flip softmax log_softmax logsumexp"
_AXIS_PLACES = {
    **dict.fromkeys(f"{_REDUCTIONS} {_ALONG_AN_AXIS}".split(), 1),
    **dict.fromkeys(("norm", "take", "take_along_axis", "argpartition", "partition"), 2),
}
"""Where each function takes an axis that its array must have."""


def use_index(machine: Machine, place: Place, array: Array, key: Value) -> None:
    if site := _site(machine, place, array, "this index"):
        keys = key.items or () if isinstance(key, ItemRow) else (key,)
        indices = tuple(map(integer_of, takewhile(_takes_an_axis, keys)))
        machine.record(site(count=sum(map(_takes_an_axis, keys)), indices=indices))


def _takes_an_axis(key: Value) -> bool:
    return isinstance(key, Slice) or (isinstance(key, Number) and key.kind is int)


def use_axes(call: Invocation) -> None:
    """A function or a method whose first argument may be a result."""
    if call.name not in _AXIS_PLACES and call.name not in ("transpose", "exp"):
        return
    machine, subject, operation = call.machine, call[0], f"{call.name}()"
    if isinstance(subject, MapResult) or (isinstance(subject, SequenceResult) and subject.holds_maps):
        # NumPy takes a dict for one object. It then fails, or answers 0 for the index of the largest.
        if call.name in ("argmax", "argmin", "exp") or (
            call.name in _REDUCTIONS.split() and _axes(call, 1)[:1] > (0,)
        ):
            use_container(machine, call.positional[0].place, subject, operation)
    elif isinstance(subject, Array) and (site := _site(machine, call.place, subject, operation)):
        if call.name in _AXIS_PLACES and (axes := _axes(call, _AXIS_PLACES[call.name])):
            machine.record(site(axes=axes))
        elif call.name == "transpose" and not call.is_open:
            order = items_of(call.get(1, "axes")) or (call.rest(1) if len(call.positional) > 2 else ())
            if order:
                machine.record(site(count=len(order), is_count_exact=True))


def _axes(call: Invocation, at: int) -> tuple[int, ...]:
    given = call.get(at, "axis")
    return tuple(axis for item in items_of(given) or (given,) if (axis := integer_of(item)) is not None)


def _site(machine: Machine, place: Place, array: Array, operation: str) -> Callable[..., AxisUse] | None:
    output = array.output or (array.origin.output if array.origin else None)
    if output is None or array.shape is None or array.form not in (Form.ARRAY, Form.SCALAR):
        return None
    where = output.link, place.location, machine.route
    return partial(AxisUse, *where, output.name, array.output is not None, array.shape, operation)
