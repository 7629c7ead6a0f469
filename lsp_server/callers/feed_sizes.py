"""What the arrays of one feed make of the dims of the model's inputs."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from lsp_server.callers.array_types import Length, Size, Symbol
from lsp_server.callers.call_sites import SessionRun
from lsp_server.callers.linking import ModelLink
from lsp_server.shapes import Dim, Expr, TensorType, Type


class Axis(NamedTuple):
    """A dynamic axis of an input, with the size that it is fed."""

    input: str
    name: str | None
    """What the engine calls it. None when the settings pin it, or when it is declared as an expression."""
    size: int | Symbol


class Output(NamedTuple):
    link: ModelLink
    name: str
    label: str
    """Its type, with the sizes that the feed settles."""


class FeedSizes:
    def __init__(self, run: SessionRun | None = None) -> None:
        self._lengths: dict[Length, Expr] = {}
        self._sizes: defaultdict[str, set[Size]] = defaultdict(set)
        self.axes = list(self._axes(run)) if run else []
        self.by_name = {
            name: self._dim(size)
            for name, (size, *others) in self._sizes.items()
            if size is not None and not others
        }
        """A name that gets several sizes, or an unknown one, is left out."""
        self._numbers = {name: size for name, size in self.by_name.items() if isinstance(size, int)}
        self._labels: dict[tuple[Path, str], str] = {}

    def _axes(self, run: SessionRun) -> Iterator[Axis]:
        for port in run.link.interface.accepted.values():
            names = run.link.axis_names[port.name]
            sizes = (array.sizes or ()) if (array := run.arrays.get(port.name)) else ()
            if (declared_dims := port.dims) is None:
                yield from (Axis(port.name, None, size) for size in sizes if size is not None)
            for at, declared in enumerate(declared_dims or ()):
                size = sizes[at] if len(sizes) == len(declared_dims or ()) else None
                name = names[at] if at < len(names) else None
                if name:
                    self._sizes[name].add(size)
                if size is not None and not isinstance(declared, int):
                    yield Axis(port.name, name, size)

    def _dim(self, size: int | Symbol) -> Dim:
        if isinstance(size, int):
            return size
        return self._lengths.setdefault(size.length, Expr(f"fed_length_{len(self._lengths)}")) + size.offset

    def substituted(self, dim: Dim) -> Dim:
        try:
            return dim if isinstance(dim, int) else dim.substitute(self.by_name)
        except ArithmeticError:
            return dim

    def size_of(self, dim: Dim | None) -> Size:
        """The size that a dim of the model has in this run."""
        if dim is None:
            return None
        if isinstance(fed := self.substituted(dim), int):
            return fed if fed >= 0 else None
        offsets = ((length, fed - name) for length, name in self._lengths.items())
        return next((Symbol(length, offset) for length, offset in offsets if isinstance(offset, int)), None)

    def output(self, link: ModelLink, name: str) -> tuple[Output, Type]:
        """With the type that it has for any feed."""
        shown = inferred = link.known.inference.type_of(link.model.main.values.get(name))
        if (label := self._labels.get((link.path, name))) is None:
            if isinstance(inferred, TensorType) and inferred.dtype:
                shown = TensorType(
                    inferred.dtype, inferred.shape and tuple(map(self.label_of, inferred.shape))
                )
            label = self._labels[link.path, name] = str(shown)
        return Output(link, name, label), inferred

    def label_of(self, dim: Dim | None) -> Dim | None:
        """The dim as hover shows it, with the numbers that are known."""
        try:
            return dim.substitute(self._numbers) if isinstance(dim, Expr) else dim
        except ArithmeticError:
            return dim


_known: WeakKeyDictionary[ModelLink, dict[object, FeedSizes]] = WeakKeyDictionary()


def sizes_fed_to(run: SessionRun) -> FeedSizes:
    """The front end and several rules ask about each run, and the runs of a model often have equal sizes."""
    known = _known.setdefault(run.link, {})
    feed = tuple([(name, array.sizes) for name, array in run.arrays.items()])
    if (sizes := known.get(feed)) is None:
        sizes = known[feed] = FeedSizes(run)
    return sizes
