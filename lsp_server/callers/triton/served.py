"""A model as Triton sees it. It asks a session, which may know more of an output than the file declares."""

from pathlib import Path
from typing import NamedTuple

from lsp_server.base.wording import quote
from lsp_server.callers.host import KnownModel
from lsp_server.callers.triton.config import DYNAMIC, TYPE_NAMES, Config, Dims
from lsp_server.model.index import Model
from lsp_server.model.interface import Port, interface_of
from lsp_server.shapes import Inference
from lsp_server.shapes.dims import Dim, names_in
from lsp_server.shapes.loading import Loading
from lsp_server.shapes.types import innermost


class Axis(NamedTuple):
    size: int
    other: int | None = None
    """The size that the graph gives a dynamic axis, which the session may work out or not."""
    is_proven: bool = True
    """False when nothing is known of the axis but that it is not declared with a size."""


class ServedTensor(NamedTuple):
    port: Port
    axes: tuple[Axis, ...] | None
    """None when there is no telling what the session says."""

    @property
    def type_name(self) -> str | None:
        return TYPE_NAMES.get(self.port.dtype or "")

    @property
    def sizes(self) -> Dims:
        return tuple(axis.size for axis in self.axes or ())

    @property
    def may_batch(self) -> bool:
        return self.axes is None or self.sizes[:1] == (DYNAMIC,)

    @property
    def is_certain(self) -> bool:
        return self.axes is not None and all(axis == Axis(axis.size) for axis in self.axes)


class Served(NamedTuple):
    path: Path
    label: str
    """Its path as messages show it."""
    inputs: dict[str, ServedTensor]
    """With the initializers that a request may override."""
    outputs: dict[str, ServedTensor]

    @property
    def required(self) -> dict[str, ServedTensor]:
        return {name: tensor for name, tensor in self.inputs.items() if not tensor.port.has_default}

    @property
    def tensors(self) -> list[ServedTensor]:
        return [*self.required.values(), *self.outputs.values()]

    def side(self, side: str) -> dict[str, ServedTensor]:
        return self.inputs if side == "input" else self.outputs


def served_by(config: Config, path: Path) -> Served | None:
    known = config.host.model(path)
    if known is None or known.model is None:
        return None
    shown = path.relative_to(config.folder).as_posix() if path.is_relative_to(config.folder) else path.name
    # To a session, an input of unknown rank is a scalar.
    inputs = {
        name: ServedTensor(
            port, tuple(Axis(dim if isinstance(dim, int) else DYNAMIC) for dim in port.dims or ())
        )
        for name, port in interface_of(known.model).accepted.items()
    }
    return Served(path, quote(shown), inputs, _outputs(known, known.model))


def _outputs(known: KnownModel, model: Model) -> dict[str, ServedTensor]:
    loading, outputs = Loading(known.inference.types), {}
    for name, port in interface_of(model).outputs.items():
        value = model.main.values.get(name)
        loaded = innermost(loading.type_of(value)).shape if value and port.is_tensor else None
        inferred = innermost(known.inference.type_of(value)).shape
        if loaded is None or len(loaded) != len(loaded if inferred is None else inferred):
            outputs[name] = ServedTensor(port, None)
        else:
            pairs = zip(loaded, inferred or [None] * len(loaded), strict=True)
            outputs[name] = ServedTensor(port, tuple(_axis(*pair, known.inference) for pair in pairs))
    return outputs


def _axis(loaded: Dim | None, inferred: Dim | None, inference: Inference) -> Axis:
    if isinstance(loaded, int):
        # A session that finds a declared size wrong takes the axis for dynamic.
        return Axis(loaded, DYNAMIC if isinstance(inferred, int) and inferred != loaded else None)
    if isinstance(inferred, int):
        return Axis(DYNAMIC, inferred)
    return Axis(DYNAMIC, is_proven=inferred is not None and names_in(inferred) <= inference.input_dims.keys())
