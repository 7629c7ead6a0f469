"""What the rules about dtypes and shapes share for the tensors of a config: their words and remedies."""

from collections.abc import Iterator

from lsp_server.base.wording import quote
from lsp_server.callers.array_types import ArrayType
from lsp_server.callers.call_sites import SessionRun
from lsp_server.callers.deployments import (
    CONTROL_FIELDS,
    DYNAMIC,
    TYPE_NAMES,
    Declaration,
    Dims,
    Serving,
    sizes_of,
    with_dims,
)
from lsp_server.callers.proofs import conflict
from lsp_server.callers.remedies import Redeclare, Remedy, rewording
from lsp_server.callers.rules.rule import Offence, doubted
from lsp_server.callers.trace import Trace
from lsp_server.model.interface import Port

_TURNED_ON = "This assumes the server's default, which turns batching on when a config lacks input or output"


def refusal(run: SessionRun, port: Port, array: ArrayType) -> str | None:
    """Why the runtime refuses the array's shape, if it does."""
    if port.dims == () and not run.runtime.takes_any_scalar and set(array.known_sizes) - {1}:
        return "a scalar is one value"
    return conflict(port, array)


def fits(run: Serving, entry: Declaration, port: Port, is_batched: bool) -> bool:
    return refusal(run, port, entry.array(port, is_batched)) is None


def right_shape(entry: Declaration | None, port: Port, is_batched: bool) -> Dims:
    """It keeps the sizes of the entry that fit. It is empty for one value in each item of a batch."""
    sizes, old = sizes_of(port)[is_batched:], entry.shape if entry and entry.has_sound_shape else ()
    # Most often it is the batch dim that is too many or too few.
    if len(old) != len(sizes):
        old = old[1:] if len(old) > len(sizes) and old[0] in (1, DYNAMIC) else (DYNAMIC, *old)
        if len(old) != len(sizes) or conflict(port, ArrayType(None, (None,) * is_batched + old)):
            old = sizes
    pairs = zip((port.dims or ())[is_batched:], old, strict=True)
    return tuple(dim if isinstance(dim, int) else size for dim, size in pairs) if port.dims else (1,)


def unservable(trace: Trace, side: str) -> Iterator[Offence]:
    for run in trace.of_kind(Serving):
        for name, port in run.ports[side].items():
            if port.type.kind not in ("tensor", None):
                keys = (entry.key.location for entry, other in run.known(side) if other is port)
                message = (
                    f"Triton cannot load {run.label}: its {side} {quote(name)} is "
                    f"{port.type.without_shape}, and only tensors can be served"
                )
                yield Offence(message, next(keys, run.location), name, run)


def wrong_dtype(run: Serving, entry: Declaration, dtype: str) -> Offence:
    wanted, given = TYPE_NAMES.get(dtype), TYPE_NAMES[entry.dtype or ""]
    verdict = f"which is {wanted}, not {given}" if wanted else "for which Triton has no type"
    word = wanted if entry.typed == entry.fields["data_type"].location else CONTROL_FIELDS.get(dtype)
    remedy = rewording(entry.typed, word)._replace(is_safe=entry.role == "listed") if word else None
    return Offence(f"{entry} is {dtype} in {run.label}, {verdict}", entry.typed, entry.name, run, remedy)


def wrong_shape(run: Serving, entry: Declaration, port: Port, doubt: str = "") -> Iterator[Offence]:
    """For an entry that does not fit. It gives nothing if Triton may well take it, by not batching."""
    # No dims are worth reporting until it is settled whether they include the batch dim.
    if run.unbatchable:
        return
    is_batched, message = run.is_batched, f"{entry} is {list(sizes_of(port))} in {run.label}, but"
    is_turned_on = is_batched and not run.config.max_batch_size
    if is_turned_on and fits(run, entry, port, False):
        if entry.role == "control" or not all(each.dims and each.dims[0] for each in run.proven.values()):
            return
        doubt = _TURNED_ON
    if entry.role == "control":
        message += f" a control must be {[DYNAMIC] * is_batched + [1]}"
        yield Offence(message, entry.key.location, entry.name, run)
    elif entry.is_ragged:
        message += " a ragged input must be [-1] there"
        yield Offence(message, entry.fields.place("allow_ragged_batch"), entry.name, run)
    else:
        reshape, shape = entry.fields["reshape"], right_shape(entry, port, is_batched)
        full = [DYNAMIC] * is_batched + [*entry.shape]
        message += f" its reshape makes {full}" if reshape else f" its dims make {full}"
        message += " with the batch dim" * is_batched + _cause(run, entry, port)
        is_sure = not is_turned_on and (entry.side == "input" or run.proven[port.name] == port)
        is_safe = is_sure and not reshape and len(entry.shape) == len(shape)
        location = entry.fields.place("reshape", "dims")
        remedy = Remedy("", location, Redeclare(((entry, shape),)), is_safe)
        yield doubted(Offence(message, location, entry.name, run, remedy), doubt)


def _cause(run: Serving, entry: Declaration, port: Port) -> str:
    sizes, is_batched = sizes_of(port), run.is_batched
    if not sizes:
        return ". A scalar, or a tensor with no declared shape, has dims [ 1 ]"
    if is_batched and len(sizes) == 1:
        return ". One value for each item needs dims [ 1 ] and an empty reshape"
    if is_batched and fits(run, entry, port, False):
        return ". With batching, dims leave that out"
    if not is_batched and (sizes[1:] == entry.shape or fits(run, entry, port, True)):
        return ". Without batching, dims include the batch dim"
    opened = with_dims(port, tuple(None if size == DYNAMIC else size for size in sizes))
    return ". A dynamic dim of an output must be -1" if fits(run, entry, opened, is_batched) else ""
