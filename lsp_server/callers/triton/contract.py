"""Compares a config with one version of its model."""

from collections.abc import Iterator
from typing import NamedTuple

from lsp_server.base.diagnostics import Diagnostic, Fix, TextEdit
from lsp_server.base.text import Span
from lsp_server.base.wording import listed, quote
from lsp_server.callers.rules.feed_keys import meant_by
from lsp_server.callers.triton import edits
from lsp_server.callers.triton.config import (
    CONTROL_TYPES,
    DYNAMIC,
    INVALID,
    Config,
    PortEntry,
    renaming,
    replacing,
)
from lsp_server.callers.triton.consistency import has_usable_shape
from lsp_server.callers.triton.served import Served, ServedTensor
from lsp_server.callers.triton.shapes import is_compared, misfits, right_shape
from lsp_server.callers.triton.textproto import Message

_TURNED_ON = "This assumes the server's default, which turns batching on when a config lacks input or output"
_NOT_WORKED_OUT = "This assumes that onnxruntime cannot work the size out when it loads the model"


class Naming(NamedTuple):
    """A place where a config names a tensor of its model."""

    side: str
    name: str
    span: Span
    typed: Message
    """What holds its type."""
    entry: PortEntry | None = None
    """None for what Triton feeds or keeps by itself."""
    is_control: bool = False

    @property
    def type_field(self) -> str:
        return next((field for field in CONTROL_TYPES if self.typed.tokens(field)), "data_type")

    @property
    def type_name(self) -> str:
        return CONTROL_TYPES.get(self.type_field) or self.typed.text("data_type")


def namings(config: Config) -> Iterator[Naming]:
    for control in config.sequences.messages("control_input"):
        for _, name, span in control.tokens("name") if control.messages("control") else ():
            yield Naming("input", name, span, control.message("control"), is_control=True)
    for state in config.sequences.messages("state"):
        for side in ("input", "output"):
            yield from (Naming(side, name, span, state) for _, name, span in state.tokens(f"{side}_name"))
    for batched in config.root.messages("batch_input"):
        yield from (Naming("input", name, span, batched) for _, name, span in batched.tokens("target_name"))
    for entry in (*config.inputs, *config.outputs):
        yield Naming(entry.side, entry.name, entry.fields.span_of("name"), entry.fields, entry)


class Contract:
    def __init__(self, config: Config, served: Served) -> None:
        self._config, self._served = config, served
        self._namings = list(namings(config))
        self._known = [
            (n, served.side(n.side)[n.name]) for n in self._namings if n.name in served.side(n.side)
        ]
        self._shaped = [
            (naming.entry, tensor)
            for naming, tensor in self._known
            if naming.entry and has_usable_shape(config, naming.entry) and tensor.port.is_tensor
        ]

    def faults(self) -> Iterator[Diagnostic]:
        yield from self._unservable()
        yield from self._names("input")
        yield from self._names("output")
        yield from self._counts()
        for naming, tensor in self._known:
            yield from self._type(naming, tensor)
        if batching := self._batching():
            yield batching
            return
        for entry, tensor in self._shaped:
            yield from self._shape(entry, tensor)
        for naming, tensor in self._known:
            yield from self._control_shape(naming, tensor) if naming.is_control else ()

    def _unservable(self) -> Iterator[Diagnostic]:
        for side in ("input", "output"):
            for name, (port, _) in self._served.side(side).items():
                if port.type.kind not in ("tensor", None):
                    span = next((n.span for n, _ in self._known if n.name == name), self._config.heading)
                    message = (
                        f"Triton cannot load {self._served.label}: its {side} {quote(name)} is "
                        f"{port.type.without_shape}, and only tensors can be served"
                    )
                    yield self._config.fault(f"wrong-{side}-dtype", span, message, name)

    def _names(self, side: str) -> Iterator[Diagnostic]:
        config, served = self._config, self._served
        offered = served.required if side == "input" else served.outputs
        own = [naming for naming in self._namings if naming.side == side]
        left = [name for name in offered if all(name != naming.name for naming in own)]
        strangers = [naming for naming in own if naming.name and naming.name not in served.side(side)]
        unplaced = sum(not naming.name for naming in own)
        for naming in strangers:
            meant = left[0] if len(left) == len(strangers) == 1 else meant_by(naming.name, left)
            left = [name for name in left if name != meant]
            unplaced += meant is None
            verb = "takes" if side == "input" else "gives"
            advice = f"Did you mean {quote(meant)}?" if meant else f"It {verb} {_listed(offered) or 'none'}"
            message = f"{served.label} has no {side} {quote(naming.name)}. {advice}"
            fix = renaming(naming.span, meant) or edits.removing(config, naming.entry)
            yield config.fault(f"unknown-{side}", naming.span, message, naming.name, fix)
        # Entries with a wrong name or none may be meant for the inputs that are left.
        if side == "input" and config.inputs and len(left) > unplaced:
            fix = None if unplaced else edits.adding(config, [offered[name] for name in left])
            message = f"{served.label} needs {_listed(left)}, which this config lacks"
            yield config.fault(
                "missing-input", config.root.named("input")[0].name.span, message, left[0], fix
            )

    def _counts(self) -> Iterator[Diagnostic]:
        """Triton counts the inputs that a config names, and the number must be the model's."""
        config, seen = self._config, set()
        for naming, tensor in (pair for pair in self._known if pair[0].side == "input"):
            name, entry, span, fix = naming.name, naming.entry, naming.span, None
            if name in seen:
                message = f"{quote(name)} is given twice. A control, state or batch input stays out of input"
                fix = edits.removing(config, entry)
            elif not config.inputs and not config.root.messages("batch_input"):
                message = (
                    f"Without a list of inputs, Triton adds all of the model's and counts {quote(name)} twice"
                )
            elif entry is None or entry.fields.is_set("optional") == tensor.port.has_default:
                message = ""
            elif tensor.port.has_default:
                message = f"{entry} has a default in {self._served.label}, so it needs optional: true"
            else:
                message = f"{entry} has no default in {self._served.label}, so it cannot be optional"
                span = entry.fields.span_of("optional")
                fix = replacing(span, "false")
            seen.add(name)
            if message:
                yield config.fault(INVALID, span, message, name, fix)

    def _type(self, naming: Naming, tensor: ServedTensor) -> Iterator[Diagnostic]:
        given, wanted, fields = naming.type_name, tensor.type_name, naming.typed
        if not given.startswith("TYPE_") or not tensor.port.dtype or given == wanted:
            return
        if naming.type_field == "data_type":
            span = fields.span_of("data_type")
            fix = replacing(span, wanted, is_safe=naming.entry is not None) if wanted else None
        else:
            span = fields.named(naming.type_field)[0].name.span
            fix = next((replacing(span, f) for f, name in CONTROL_TYPES.items() if name == wanted), None)
        message = (
            f"{naming.side.capitalize()} {quote(naming.name)} is {tensor.port.dtype} in {self._served.label}"
        )
        message += f", which is {wanted}, not {given}" if wanted else ", for which Triton has no type"
        yield self._config.fault(f"wrong-{naming.side}-dtype", span, message, naming.name, fix)

    def _batching(self) -> Diagnostic | None:
        config = self._config
        compared = [(entry, tensor) for entry, tensor in self._shaped if is_compared(config, entry)]
        judged = self._served.tensors if config.is_completed else [t for _, t in compared if t.axes]
        culprit = next((tensor for tensor in judged if tensor.port.is_tensor and not tensor.may_batch), None)
        if config.max_batch_size <= 0 or culprit is None:
            return None
        span, name = config.root.span_of("max_batch_size"), culprit.port.name
        message = (
            f"{self._served.label} cannot be batched: {quote(name)} is {list(culprit.sizes)}, "
            "and a max_batch_size above 0 needs a dynamic first dim"
        )
        changes = [TextEdit(span, "0")]
        for entry, tensor in compared:
            if misfits(entry, tensor, False):
                changes += edits.shape_edits(config, entry, right_shape(entry, tensor, False))
        fix = Fix("Turn batching off, and give the dims in full", tuple(changes), safe=False)
        return config.fault("model-cannot-batch", span, message, name, fix)

    def _ways(self) -> list[bool]:
        """Whether Triton batches: the usual way, and then the other if a flag of the server allows it."""
        config, tensors = self._config, self._served.tensors
        if config.max_batch_size == 0 and config.is_completed and all(tensor.may_batch for tensor in tensors):
            return [True, False]
        return [config.max_batch_size > 0]

    def _shape(self, entry: PortEntry, tensor: ServedTensor) -> Iterator[Diagnostic]:
        config, rule, label = self._config, f"wrong-{entry.side}-shape", self._served.label
        if not is_compared(config, entry):
            if entry.side == "input" and tensor.sizes != (DYNAMIC,):
                message = f"{entry} is {list(tensor.sizes)} in {label}, but a ragged input must be [-1] there"
                yield config.fault(rule, entry.fields.span_of("allow_ragged_batch"), message, entry.name)
            return
        is_batched, *others = self._ways()
        if not (axes := misfits(entry, tensor, is_batched)):
            return
        doubt = "" if any(axis.is_proven for axis in axes) else _NOT_WORKED_OUT
        if others and not misfits(entry, tensor, False):
            if not all(each.axes and each.axes[0].other is None for each in self._served.tensors):
                return
            doubt = _TURNED_ON
        shape = right_shape(entry, tensor, is_batched)
        field = "reshape" if entry.has_reshape else "dims"
        full = [DYNAMIC] * is_batched + [*entry.shape]
        given = f"its reshape makes {full}" if entry.has_reshape else f"its dims make {full}"
        message = (
            f"{entry} is {list(tensor.sizes)} in {label}, but {given}{' with the batch dim' * is_batched}"
        )
        is_safe = (
            tensor.is_certain and not others and not entry.has_reshape and len(entry.shape) == len(shape)
        )
        title = f"Change to {' '.join(edits.shape_fields(entry, shape))}"
        fix = Fix(title, tuple(edits.shape_edits(config, entry, shape)), is_safe)
        message += _cause(entry, tensor, is_batched)
        yield config.fault(rule, entry.fields.span_of(field), message, entry.name, fix, doubt=doubt)

    def _control_shape(self, naming: Naming, tensor: ServedTensor) -> Iterator[Diagnostic]:
        ways = self._ways()
        if all(tensor.sizes[is_batched:] != (1,) for is_batched in ways):
            message = (
                f"Input {quote(naming.name)} is {list(tensor.sizes)} in {self._served.label}, "
                f"but a control must be {[DYNAMIC] * ways[0] + [1]}"
            )
            yield self._config.fault("wrong-input-shape", naming.span, message, naming.name)


def _cause(entry: PortEntry, tensor: ServedTensor, is_batched: bool) -> str:
    if not tensor.axes:
        return ". A scalar, or a tensor with no declared shape, has dims [ 1 ]"
    if is_batched and len(tensor.axes) == 1:
        return ". One value for each item needs dims [ 1 ] and an empty reshape"
    lacks_batch = not is_batched and tensor.sizes[1:] == entry.shape
    if lacks_batch or not misfits(entry, tensor, not is_batched):
        return (
            ". With batching, dims leave that out"
            if is_batched
            else ". Without batching, dims include the batch dim"
        )
    is_pinned = all(axis.size == DYNAMIC for axis in misfits(entry, tensor, is_batched))
    return ". A dynamic dim of an output must be -1" if is_pinned else ""


def _listed(names: list[str] | dict[str, ServedTensor]) -> str:
    return listed([*map(quote, names)])
