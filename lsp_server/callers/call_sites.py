"""What a front end saw the code do with models. The records know no language, and the rules judge them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

from lsp_server.base.caching import lazy
from lsp_server.base.text import Location
from lsp_server.base.wording import quote
from lsp_server.callers.array_types import ArrayType, Shape
from lsp_server.callers.evidence import Evidence, Fit, fit_of
from lsp_server.callers.linking import ModelLink, Resolution
from lsp_server.model.interface import Port

ResultAction = Literal["unpack", "unpack_with_rest", "index", "as_array"]


class ValueForm(Enum):
    ARRAY = auto()
    RUNTIME_VALUE = auto()
    """An array in the runtime's own wrapper."""
    FRAMEWORK_TENSOR = auto()
    IMAGE = auto()
    TABLE = auto()
    SCALAR = auto()
    STRING = auto()
    LIST = auto()
    TUPLE = auto()
    MAPPING = auto()
    PORT = auto()
    """The runtime's description of an input or an output."""

    __hash__ = object.__hash__


class DtypeOrigin(NamedTuple):
    location: Location
    step: str
    """Such as "the division"."""
    offset: int
    """Where that step stands in an expression of several lines."""


class Given(NamedTuple):
    """A value that the code hands to a session."""

    location: Location | None
    form: ValueForm | None = None
    noun: str = ""
    """What the language calls it, such as "a torch tensor"."""
    type: ArrayType = ArrayType()
    origin: DtypeOrigin | None = None
    name: str | None = None
    """The text of a string, or the name of a port."""
    literal: Location | None = None
    """Where a string is spelt out."""
    items: tuple["Given", ...] | None = None
    """Those of a list or a tuple of settings, when they are known."""
    alias: str | None = None
    """For a name, what else the code calls the tensor."""


class FeedEntry(NamedTuple):
    key: Given
    value: Given
    is_certain: bool
    """False for an entry that is added under a condition, or that the runtime may skip."""
    expression: Location | None
    """The code that gives this value and no other, so that a remedy may change it."""
    variable: str | None
    """What a new entry beside this one could call its array."""


class FeedEntries(NamedTuple):
    by_name: dict[str, FeedEntry]
    is_open: bool = True
    """Whether the feed may hold further keys."""
    stray: FeedEntry | None = None
    """The only entry, when its key is not known."""
    display: Location | None = None
    """The code that lists the entries, so that a remedy may add to them."""


class Runtime(NamedTuple):
    """What one way of calling a runtime tolerates."""

    accepted: frozenset[ValueForm]
    """The forms that it takes for a tensor."""
    converted: frozenset[ValueForm]
    """Those of them that it casts to the input's dtype."""
    refused: frozenset[ValueForm]
    array_noun: str
    """What a refused value should be converted to."""
    raw_dtypes: tuple[str, ...]
    """The prefixes of the dtypes whose bits it takes in an array of another."""
    wrapper_noun: str | None = None
    """What it wants instead, when it refuses plain arrays."""
    needs_unread_inputs: bool = True
    ignores_extra_keys: bool = False
    overrides_defaults: bool = True
    """Whether it takes a value for an initializer that is listed as an input."""
    returns_containers: bool = True
    """Whether it can return an output that is a sequence or a map."""
    tensor_noun: str = "array"
    """What its users call the value of an input."""
    feed_phrase: str = "input_feed takes a dict"
    feed_noun: str = "the feed"
    unfed_noun: str = "nothing"
    """What an input gets that the feed leaves out."""
    takes_any_scalar: bool = True
    """Whether an input that is declared as a scalar takes more than one value."""
    is_declarative: bool = False
    """Whether a config describes the tensors, so that there is no code that makes them."""


class Guard(NamedTuple):
    """One way taken at a condition that we could not decide."""

    fork: int
    branch: int
    is_remainder: bool = False
    """Whether it is only what follows an early exit."""


class Route(NamedTuple):
    """How the code gets to a call site."""

    calls: tuple[Location, ...] = ()
    """Outermost first."""
    guards: tuple[Guard, ...] = ()
    is_supposed: bool = False
    """Whether nothing in the file calls the outermost function. Its definition then stands for the call."""
    assumption: str | None = None
    """What must happen for the code to get here with these values, such as "when line 9 is reached"."""
    conditions: tuple[Callable[[], str | None], ...] = ()
    """The undecided ones on the way. Each gives an assumption, unless it is known to go either way."""

    def through(self, call: Location) -> "Route":
        return Route((*self.calls, call), self.guards, self.is_supposed, self.assumption, self.conditions)

    def guarded(self, guard: Guard) -> "Route":
        return Route(self.calls, (*self.guards, guard), self.is_supposed, self.assumption, self.conditions)

    def behind(self, more: Iterable[Callable[[], str | None]]) -> "Route":
        return Route(self.calls, self.guards, self.is_supposed, self.assumption, (*self.conditions, *more))


@dataclass(frozen=True, eq=False)
class CallSite:
    link: ModelLink
    location: Location
    route: Route


@dataclass(frozen=True, eq=False)
class SessionRun(CallSite):
    """A call that hands names or arrays to a session."""

    runtime: Runtime
    feed: Given | None
    entries: FeedEntries
    """What the feed held at the time."""
    names: Given | None
    wanted: list[Given]
    """The items of `names`, which are the outputs that are asked for."""
    title: str | None = field(default=None, kw_only=True)
    """What messages call the model, if not by its file's name."""
    gap: "Gap | None" = field(default=None, kw_only=True)
    """What the front end could not work out, beyond the feed."""

    @property
    def label(self) -> str:
        return self.title or quote(self.link.path.name)

    @property
    def accepted(self) -> dict[str, Port]:
        """The inputs that may get a value."""
        interface = self.link.interface
        return interface.accepted if self.runtime.overrides_defaults else interface.inputs

    @property
    def fit(self) -> Fit:
        keys = [key for key, entry in self.entries.by_name.items() if entry.is_certain]
        is_open = self.entries.is_open or len(keys) < len(self.entries.by_name)
        fit = fit_of(keys, is_open, self.link.interface)
        return Fit.NEAR if fit is Fit.NONE and not is_open and self._is_misnamed(keys) else fit

    @property
    def may_rename_an_input(self) -> bool:
        """A script that gives an input a new name spells it in the export too."""
        strays = self.entries.by_name.keys() - self.link.interface.accepted
        code = self.location.text.content
        return any(len(re.findall(f"[\"']{re.escape(key)}[\"']", code)) != 1 for key in strays)

    def _is_misnamed(self, keys: list[str]) -> bool:
        """Whether the only array is made for the model's only input, so that just its key is wrong."""
        if len(keys) != 1 or len(self.link.interface.inputs) != 1:
            return False
        (port,), array = self.link.interface.inputs.values(), self.entries.by_name[keys[0]].value.type
        if array.dtype != port.dtype:
            return False
        if self.link.evidence is Evidence.STALE:
            return not self.may_rename_an_input
        pairs = [*zip(array.shape or (), port.dims or (), strict=False)]
        fixed = [(size, dim) for size, dim in pairs if size and isinstance(dim, int)]
        is_ranked = len(array.shape or ()) == len(port.dims or ())
        return (
            is_ranked
            and all(size == dim for size, dim in fixed)
            and any(size > _MOST_CHANNELS for size, _ in fixed)
        )

    def fed(self) -> Iterator[tuple[Port, FeedEntry]]:
        """The tensor inputs that get a value."""
        return iter(self._fed)

    @lazy
    def _fed(self) -> list[tuple[Port, FeedEntry]]:
        accepted = self.accepted
        fed = []
        if self.entries.stray and len(accepted) == 1:
            fed += [(port, self.entries.stray) for port in accepted.values() if port.is_tensor]
        for key, entry in self.entries.by_name.items():
            if (port := accepted.get(key)) and port.is_tensor and (entry.is_certain or port.is_required):
                fed.append((port, entry))
        return fed

    @lazy
    def arrays(self) -> dict[str, ArrayType]:
        """The values that the runtime takes for tensors, by the input's name."""
        return {port.name: e.value.type for port, e in self.fed() if e.value.form in self.runtime.accepted}


@dataclass(frozen=True, eq=False)
class ResultUse(CallSite):
    """Something done to the list that a run returned, or to the session's list of inputs or outputs."""

    outputs: tuple[str, ...]
    action: ResultAction
    count: int
    """The number of targets, or the index."""
    operation: str
    getter: Literal["get_inputs", "get_outputs"] | None = None
    """What made the list, if not a run."""

    @property
    def miscount(self) -> str | None:
        """How the code takes the list for longer or shorter than it is."""
        length = len(self.outputs)
        if self.action == "unpack" and self.count != length:
            return f"this unpacks {self.count}"
        if self.action == "unpack_with_rest" and self.count > length:
            return f"this unpacks at least {self.count}"
        if self.action == "index" and not -length <= self.count < length:
            return f"this takes the one at index {self.count}"
        return None


@dataclass(frozen=True, eq=False)
class OutputUse(CallSite):
    """Something that needs a value, done to what the results of a run hold under a name that they lack."""

    name: Given


@dataclass(frozen=True, eq=False)
class AxisUse(CallSite):
    """Something that counts on the axes of an output, or of an array that is made from one."""

    output: str
    is_unchanged: bool
    shape: Shape
    operation: str
    count: int = 0
    """How many axes it takes."""
    is_count_exact: bool = False
    axes: tuple[int, ...] = ()
    """Those that it names."""
    indices: tuple[int | None, ...] = ()
    """The item that it takes of each of the first axes."""


@dataclass(frozen=True, eq=False)
class ContainerUse(CallSite):
    """An output that is a sequence or a map, where an array must stand."""

    output: str
    is_item: bool
    noun: str
    operation: str


@dataclass(frozen=True, eq=False)
class PointerUse(CallSite):
    """The address of an array, bound to an input."""

    name: str
    is_strided: bool


@dataclass(frozen=True, eq=False)
class DimUse(CallSite):
    """A dynamic dim that stands where a number must."""

    port: Port
    axis: int
    may_be_overridden: bool
    """Whether the options of the session may turn the dim into a number."""


class Gap(NamedTuple):
    """Why a call is not checked, or only in part."""

    reason: str
    """A clause, such as "the path of its model is not known"."""
    cure: str = "To accept that, add the comment: onnx-lsp: ignore[unchecked-call]"
    """A sentence."""
    is_limit: bool = False
    """Whether more could have been checked, but for a limit of ours."""

    def __str__(self) -> str:
        return f"{self.reason}. {self.cure}"


_MOST_CHANNELS = 4
"""Unrelated models share sizes up to this."""
PICK = "Name the model in a comment: # onnx-lsp: model=PATH"
"""The cure for a call whose model is not known."""


class Visit(NamedTuple):
    """The front end got to a call that runs a model. If it could be checked, there is a `SessionRun` too."""

    location: Location
    name: Location
    """That of the method."""
    calls: tuple[Location, ...]
    is_tentative: bool
    """Whether nothing is known to take this way, or the code expects it to fail."""
    gap: Gap | None


class ProviderChoice(NamedTuple):
    providers: Given | None
    options: Given | None
    ignored: Given | None
    """Providers that are passed under a name which the runtime does not read."""
    falls_back: bool
    """Whether the runtime goes on with the CPU when it refuses them."""

    @property
    def outcome(self) -> str:
        return ", so onnxruntime falls back to the CPU" if self.falls_back else ""


class Transfer(NamedTuple):
    """A value that holds a session, on its way to something that must serialize it."""

    location: Location
    taker: str
    attributes: tuple[str, ...]
    """Those that lead from the value to the session."""


class TensorMaking(NamedTuple):
    """A tensor that the code builds from the name of a type, data and dims. Any may be unknown."""

    type: Given | None
    data: Given
    dims: Given | None
    holders: Mapping[str, tuple[str, ...]]
    """For the name of each type that the runtime has, the nouns of the data that it takes."""


class OutputRead(NamedTuple):
    """An output that is taken by its name from what a run returned. No rule judges it."""

    link: ModelLink
    location: Location
    route: Route
    name: str
    spelling: Location | None


class EarlyUse(NamedTuple):
    """A promise that stands where its value must."""

    location: Location
    promised: str
    """Such as "a session"."""
    call: Location
    """The one that made the promise."""


class Load(NamedTuple):
    """A place that names a model file."""

    location: Location
    resolution: Resolution
    kind: Literal["session", "reading", "mention", "choice"]
    is_certain: bool = True
    """False when the path is only a default, or when the code is ready for the load to fail."""
