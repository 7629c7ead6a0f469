"""What a config tells Triton of a model. The records are plain, and the rules judge them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Literal, NamedTuple

from lsp_server.base.caching import lazy
from lsp_server.base.text import Location, Span, Text
from lsp_server.base.wording import quote
from lsp_server.callers.array_types import ArrayType, Length, Symbol
from lsp_server.callers.call_sites import SessionRun
from lsp_server.model.interface import Port

BACKEND, PLATFORM = "onnxruntime", "onnxruntime_onnx"
SIDES = ("input", "output")
DYNAMIC = -1
TYPE_NAMES = {
    **{f"{sign}int{bits}": f"TYPE_{sign.upper()}INT{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"TYPE_FP{bits}" for bits in (16, 32, 64)},
    "bfloat16": "TYPE_BF16",
    "bool": "TYPE_BOOL",
    "string": "TYPE_STRING",
}
CONTROL_FIELDS = {"int32": "int32_false_true", "float32": "fp32_false_true", "bool": "bool_false_true"}
_DTYPES = {word: dtype for words in (TYPE_NAMES, CONTROL_FIELDS) for dtype, word in words.items()}

Dims = tuple[int, ...]


@dataclass(eq=False)
class Setting:
    """One value of a field. A list gives one for each item, and an empty list one of no kind."""

    source: Text
    name: str
    label: Span
    """Where the field's name stands."""
    span: Span
    written: Span
    """The value, or the list that it is in."""
    kind: str = ""
    """One of "string", "number", "word" and "braces"."""
    text: str = ""
    integer: int | None = None
    parts: list["Setting"] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.kind)

    def __getitem__(self, name: str) -> "Setting":
        """The last value of a field, which is the one that counts, or else one of no kind."""
        if last := next(filter(None, reversed(self.named(name))), None):
            return last
        brace = Span(self.span.start, min(self.span.start + 1, self.span.end))
        return Setting(self.source, name, brace, brace, brace)

    def named(self, name: str) -> list["Setting"]:
        return self._by_name.get(name, [])

    @lazy
    def _by_name(self) -> dict[str, list["Setting"]]:
        by_name: dict[str, list[Setting]] = {}
        for part in self.parts:
            by_name.setdefault(part.name, []).append(part)
        return by_name

    def all(self, name: str, *inner: str) -> list["Setting"]:
        """The values of a field, or those of a field inside them."""
        parts = [part for part in self.named(name) if part]
        return [each for part in parts for each in part.all(*inner)] if inner else parts

    def integers(self, name: str) -> Dims:
        return tuple(part.integer or 0 for part in self.all(name))

    def place(self, *names: str) -> Location:
        """All the values of the first of these fields that is there, or else the opening brace."""
        parts = next(filter(None, map(self.named, names)), [self[""]])
        return Location(self.source, Span(parts[0].written.start, parts[-1].written.end))

    @property
    def location(self) -> Location:
        return Location(self.source, self.span)

    @property
    def label_location(self) -> Location:
        return Location(self.source, self.label)

    @property
    def is_true(self) -> bool:
        return self.text in ("true", "True", "t", "1")


@dataclass(frozen=True, eq=False)
class Declaration:
    """A place where a config names a tensor of its model."""

    config: "Deployment"
    side: str
    role: Literal["listed", "control", "supplied"]
    """Whether it is in `input` or `output`, or else something that Triton feeds or keeps by itself."""
    key: Setting
    fields: Setting

    def __str__(self) -> str:
        return f"{self.side.capitalize()} {quote(self.name)}"

    @property
    def name(self) -> str:
        return self.key.text

    @property
    def typed(self) -> Location:
        """The word that gives its dtype."""
        values = (self.fields[name] for name in CONTROL_FIELDS.values() if self.fields[name])
        return next((each.label_location for each in values), self.fields["data_type"].location)

    @lazy
    def dtype(self) -> str | None:
        text, span = self.typed
        return span and _DTYPES.get(text[span])

    @lazy
    def dims(self) -> Dims:
        return self.fields.integers("dims")

    @lazy
    def shape(self) -> Dims:
        """What the model is given, less any batch dim."""
        return reshape.integers("shape") if (reshape := self.fields["reshape"]) else self.dims

    @property
    def is_image(self) -> bool:
        return self.fields["format"].text in ("FORMAT_NCHW", "FORMAT_NHWC")

    @lazy
    def is_ragged(self) -> bool:
        return self.fields["allow_ragged_batch"].is_true

    @property
    def has_sizes(self) -> bool:
        return bool(self.dims) and all(dim > 0 or dim == DYNAMIC for dim in (*self.dims, *self.shape))

    @lazy
    def has_sound_shape(self) -> bool:
        may_be_empty = self.config.max_batch_size != 0 or self.config.is_completed
        is_reshapable = bool(self.shape or may_be_empty) and _counts(self.dims) == _counts(self.shape)
        return self.has_sizes and is_reshapable

    @lazy
    def is_compared(self) -> bool:
        """The dims of a ragged input, and of an output that Triton scatters, describe one request alone."""
        scattered = [each.text for each in self.config.root.all("batch_output", "target_name")]
        return self.role == "listed" and not self.is_ragged and self.name not in scattered

    def array(self, port: Port, is_batched: bool) -> ArrayType:
        """What Triton compares with the port. A -1 stays in its shape, since no fixed dim takes one."""
        shape: tuple[int | None, ...]
        if self.role == "control":
            shape = (*[None] * (is_batched or port.dims == ()), 1)
        elif self.is_ragged:
            shape = (DYNAMIC,)
        elif self.is_compared and self.has_sound_shape:
            shape = (DYNAMIC,) * (is_batched and port.dims != ()) + self.shape
        else:
            return ArrayType(self.dtype)
        sizes = tuple(Symbol(Length()) if size == DYNAMIC else size for size in shape)
        return ArrayType(self.dtype, shape, symbolic=sizes)


def _counts(dims: Dims) -> list[int]:
    """The numbers of elements before, between and after the dynamic dims."""
    cuts = [axis for axis, dim in enumerate(dims) if dim == DYNAMIC]
    return [prod(dims[start + 1 : end]) for start, end in zip([-1, *cuts], [*cuts, len(dims)], strict=True)]


@dataclass(frozen=True, eq=False)
class Deployment:
    """One config, as far as it could be read."""

    root: Setting
    slip: tuple[str, Location] | None
    """What stopped the parser."""
    is_onnxruntime: bool
    folder: str | None
    """The name of its folder. None if it is probably copied into place later."""

    @lazy
    def max_batch_size(self) -> int:
        return self.root["max_batch_size"].integer or 0

    @lazy
    def is_completed(self) -> bool:
        """Whether Triton fills a list in from the model, and so decides on batching too."""
        return not (self.root["output"] and (self.root["input"] or self.root["batch_input"]))

    @property
    def steps(self) -> list[Setting]:
        return self.root.all("ensemble_scheduling", "step")

    @property
    def heading(self) -> Location:
        """What stands for the model."""
        return self.root.place("default_model_filename", "backend", "platform", "name", "max_batch_size")

    def listed(self, *sides: str) -> list[Declaration]:
        return [entry for side in sides for entry in self.declared(side) if entry.role == "listed"]

    def declared(self, side: str) -> list[Declaration]:
        """The listed ones come last."""
        return self._declared[side]

    @lazy
    def _declared(self) -> dict[str, list[Declaration]]:
        return {side: [*self._declarations(side)] for side in SIDES}

    def _declarations(self, side: str) -> Iterator[Declaration]:
        sequences = self.root["sequence_batching"]
        holders = [(each, f"{side}_name") for each in sequences.all("state")]
        if side == "input":
            holders += [(each, "target_name") for each in self.root.all("batch_input")]
            for each in sequences.all("control_input"):
                if each["control"]:
                    yield Declaration(self, side, "control", each["name"], each["control"])
        yield from (Declaration(self, side, "supplied", key, h) for h, name in holders for key in h.all(name))
        yield from (Declaration(self, side, "listed", each["name"], each) for each in self.root.all(side))


@dataclass(frozen=True, eq=False)
class Serving(SessionRun):
    """Triton's use of one version of a model. Its inputs are the feed, and its outputs are asked for."""

    config: Deployment
    ports: dict[str, dict[str, Port]]
    """By side, as its session has them. A dynamic dim that a config may not narrow down is fixed at -1."""
    proven: dict[str, Port]
    """The outputs again, without the sizes that the session may see otherwise."""
    is_batched: bool

    @property
    def accepted(self) -> dict[str, Port]:
        return self.ports["input"]

    def known(self, *sides: str) -> list[tuple[Declaration, Port]]:
        entries = (entry for side in sides for entry in self.config.declared(side))
        return [(entry, port) for entry in entries if (port := self.ports[entry.side].get(entry.name))]

    @lazy
    def fed_by(self) -> dict[str, Declaration]:
        return {each.name: each for each, _ in reversed(self.known("input"))}

    @lazy
    def unbatchable(self) -> Port | None:
        """The tensor that keeps the model from being batched, if it is to be."""
        if self.config.is_completed:
            ports = [port for side in SIDES for port in self.ports[side].values() if not port.has_default]
        else:
            ports = [p for e, p in self.known(*SIDES) if e.is_compared and e.has_sound_shape and p.dims]
        return next((port for port in ports if self.is_batched and not may_batch(port)), None)


class Socket(NamedTuple):
    """An input or an output that an ensemble may connect. What is not known is empty."""

    dtype: str | None = None
    dims: Dims = ()
    is_batched: bool = False
    is_optional: bool = False

    @staticmethod
    def of(entry: Declaration, dims: Dims) -> "Socket":
        is_batched, is_optional = entry.config.max_batch_size > 0, entry.fields["optional"].is_true
        return Socket(entry.dtype, dims if entry.has_sound_shape else (), is_batched, is_optional)

    @property
    def shape(self) -> Dims:
        return (DYNAMIC,) * self.is_batched + self.dims


class Step(NamedTuple):
    """A step of an ensemble, with its model as Triton has it once it has completed the config."""

    fields: Setting
    member: Deployment | None
    sockets: dict[str, dict[str, Socket]]
    """By side and name. A side is left out if it is not known."""
    meant: str | None = None
    """The model that it probably means, if there is none of its name."""

    @property
    def name(self) -> str:
        return self.fields["model_name"].text

    def pairs(self, side: str) -> dict[str, Setting]:
        """By key, which is the member's name for a tensor. The value is the ensemble's."""
        return {pair["key"].text: pair for pair in self.fields.all(f"{side}_map")}


def sizes_of(port: Port) -> Dims:
    return tuple(dim if isinstance(dim, int) else DYNAMIC for dim in port.dims or ())


def with_dims(port: Port, dims: tuple[int | str | None, ...] | None) -> Port:
    return port._replace(type=port.type._replace(dims=dims))


def may_batch(port: Port) -> bool:
    return port.dims is None or sizes_of(port)[:1] == (DYNAMIC,)
