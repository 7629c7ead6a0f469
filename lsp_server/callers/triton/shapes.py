"""How Triton compares an entry's dims with a tensor of the model."""

from lsp_server.callers.triton.config import DYNAMIC, Config, Dims, PortEntry
from lsp_server.callers.triton.served import Axis, ServedTensor


def is_compared(config: Config, entry: PortEntry) -> bool:
    """The dims of a ragged input, and of an output that Triton scatters, describe one request alone."""
    if entry.side == "input":
        return not entry.fields.is_set("allow_ragged_batch")
    scattered = (each.tokens("target_name") for each in config.root.messages("batch_output"))
    return not any(target.text == entry.name for targets in scattered for target in targets)


def misfits(entry: PortEntry, tensor: ServedTensor, is_batched: bool) -> list[Axis]:
    """The axes for which Triton refuses the entry. A stand-in, if it is for their number."""
    if not tensor.axes:
        return [] if tensor.axes is None or set(entry.shape) <= {1} else [Axis(1)]
    full = (DYNAMIC,) * is_batched + entry.shape
    if len(full) != len(tensor.axes):
        return [Axis(1)]
    return [axis for axis, dim in zip(tensor.axes, full, strict=True) if not _fits(entry, axis, dim)]


def _fits(entry: PortEntry, axis: Axis, dim: int) -> bool:
    # A config may narrow down a dynamic axis of an input, but not of an output.
    return dim in (axis.size, axis.other) or (entry.side == "input" and axis.size == DYNAMIC)


def right_shape(entry: PortEntry | None, tensor: ServedTensor, is_batched: bool) -> Dims:
    """It keeps the sizes of the entry that fit. It is empty for one value in each item of a batch."""
    if not tensor.axes:
        return (1,)
    axes = tensor.axes[is_batched:]
    if entry is None or abs(len(entry.shape) - len(axes)) > 1:
        return tuple(axis.size for axis in axes)
    # Most often it is the batch dim that is too many or too few.
    old = (DYNAMIC, *entry.shape)[len(entry.shape) + 1 - len(axes) :]
    is_aligned = len(entry.shape) == len(axes) or all(_fits(entry, *p) for p in zip(axes, old, strict=True))
    is_aligned &= len(entry.shape) <= len(axes) or entry.shape[0] in (1, DYNAMIC)
    pairs = zip(axes, old, strict=True)
    return tuple(
        dim if is_aligned and dim > 0 and _fits(entry, axis, dim) else axis.size for axis, dim in pairs
    )
