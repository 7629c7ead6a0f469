"""What a call that exports a model tells of that model, before there is any file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onnx import helper

from lsp_server.base.caching import lazy
from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.text import Location
from lsp_server.callers.array_types import ArrayType
from lsp_server.model.dtypes import dtype_named
from lsp_server.model.index import Model
from lsp_server.shapes import Inference, infer


class DynamicAxes(NamedTuple):
    """The axes of one tensor that an export is asked to leave dynamic."""

    name: str
    location: Location
    literal: Location | None
    """Where the name is spelt out."""
    axes: tuple[int, ...] | None
    rank: int | None
    """That of the example which is given for the tensor."""


class Export(NamedTuple):
    file_name: str
    option: str
    """The argument that lists the dynamic axes."""
    entries: tuple[DynamicAxes, ...]
    names: tuple[str, ...] | None
    """All that the entries may name. None when they are not known."""
    names_noun: str

    @property
    def strays(self) -> list[DynamicAxes]:
        return [entry for entry in self.entries if self.names is not None and entry.name not in self.names]


@dataclass(frozen=True, eq=False)
class Sketch:
    """A model that has inputs and outputs, and nothing between them."""

    model: Model
    diagnostics: tuple[Diagnostic, ...] = ()

    @lazy
    def inference(self) -> Inference:
        return infer(self.model)


def sketch_of(inputs: dict[str, ArrayType], outputs: Sequence[str]) -> Sketch:
    ports = [
        helper.make_tensor_value_info(name, dtype_named(str(array.dtype)), array.shape)
        for name, array in inputs.items()
    ]
    graph = helper.make_graph([], "export", ports, [*map(helper.make_empty_tensor_value_info, outputs)])
    return Sketch(Model(helper.make_model(graph)))
