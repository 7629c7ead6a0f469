"""The arguments of one call."""

from collections.abc import Callable
from dataclasses import dataclass, field

from lsp_server.base.records import new_tuple
from lsp_server.callers.call_sites import DimUse
from lsp_server.callers.python.machine import Machine
from lsp_server.callers.python.model_values import DynamicDim
from lsp_server.callers.python.parsing.tree import Place
from lsp_server.callers.python.values import NONE, UNKNOWN, Argument, Maybe, Value, items_of, present


@dataclass(slots=True)
class Invocation:
    """For a method, the receiver is argument 0, so `x.reshape(s)` and `np.reshape(x, s)` look alike."""

    machine: Machine
    place: Place
    positional: list[Argument] = field(default_factory=list)
    keywords: dict[str, Argument] = field(default_factory=dict)
    is_open: bool = False
    """Whether an unknown `*` or `**` passes further arguments."""
    name: str = ""
    """The last part of the callee's name."""

    def argument(self, index: int | None, *names: str) -> Argument | None:
        if index is not None and index < len(self.positional):
            return self.positional[index]
        for name in names:
            if name in self.keywords:
                return self.keywords[name]
        return Argument(UNKNOWN, self.place) if self.is_open else None

    def get(self, index: int | None, *names: str) -> Value | None:
        """An argument by position or name. None when it is certainly left out."""
        if index is not None and index < len(self.positional):
            return present(self.positional[index].value)
        for name in names:
            if name in self.keywords:
                return present(self.keywords[name].value)
        return UNKNOWN if self.is_open else None

    def option(self, index: int | None, *names: str) -> Value | None:
        """Like `get`, for a parameter whose default is None."""
        return None if (value := self.get(index, *names)) is NONE else value

    def __getitem__(self, index: int) -> Value:
        value = self.positional[index].value if index < len(self.positional) else UNKNOWN
        return value.value if type(value) is Maybe else value

    def rest(self, start: int = 0) -> list[Value]:
        return [argument.value for argument in self.positional[start:]]

    def values(self) -> list[Value]:
        return [argument.value for argument in (*self.positional, *self.keywords.values())]

    def with_receiver(self, receiver: Value) -> "Invocation":
        positional = [new_tuple(Argument, (receiver, self.place)), *self.positional]
        return Invocation(self.machine, self.place, positional, self.keywords, self.is_open, self.name)


Handler = Callable[[Invocation], Value]


def require_numbers(machine: Machine, place: Place, value: Value | None) -> None:
    """Notes the dynamic dims in a value that must be a number or a sequence of numbers."""
    for item in items_of(value) or (value,):
        if isinstance(item, DynamicDim):
            texts = machine.trace.text, place.source.text
            overrides = any("add_free_dimension_override" in text.content for text in texts)
            machine.record(DimUse(item.link, place.location, machine.route, item.port, item.axis, overrides))
