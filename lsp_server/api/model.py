"""The model of the public Python API."""

import operator
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import NDArray
from onnx import TensorProto

from lsp_server.api.model_edit import Edit, node_named, value_named
from lsp_server.base.diagnostics import Diagnostic
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import absolute
from lsp_server.base.settings import PrintOptions
from lsp_server.base.wording import plural, quote
from lsp_server.document.configuration import configuration_for
from lsp_server.document.model_document import ModelDocument, open_document
from lsp_server.model.graph import Node, Value
from lsp_server.model.saving import Saved
from lsp_server.model.tensor_data import TensorData
from lsp_server.model.values.stored import print_tensor
from lsp_server.operations import editing, extraction, fixing, rewriting, saving
from lsp_server.rewrite.patterns import PatternPass

if TYPE_CHECKING:
    import pydot


def open_model(path: str | os.PathLike[str]) -> "Model":
    """Opens a model without its weights, under its project's settings. It may have faults, but must parse."""
    file = absolute(path)
    return Model(open_document(file, configuration_for(file.parent).settings))


class Model:
    """One version of a model. Every change gives a new one, and none touches a file until `save`."""

    def __init__(self, document: ModelDocument, source: ModelDocument | None = None) -> None:
        self._document = document
        # Saving edits the text that was opened, so that its comments stay.
        self._source = source or document
        self._model = document.require_model()

    def __repr__(self) -> str:
        return f"<Model {self._document.path.name!r}, {plural(self._model.node_count, 'node')}>"

    @property
    def inputs(self) -> list[Value]:
        """The inputs that a caller must feed."""
        return self._model.main.required_inputs

    @property
    def outputs(self) -> list[Value]:
        return list(filter(None, self._model.main.outputs))

    @property
    def initializers(self) -> list[Value]:
        """Those of the main graph, then those of its subgraphs."""
        return [value for graph in self._model.graphs.values() for value in graph.initializers]

    def nodes(self, op_type: str | None = None) -> list[Node]:
        """All nodes, or those of one operator, also from subgraphs and local functions."""
        return [node for node in self._model.nodes() if op_type in (None, node.op_type)]

    def node(self, name: str) -> Node:
        return node_named(self._model, name)

    def tensor(self, name: str) -> Value:
        """The tensor of that name in the main graph, or else in the first graph that has one."""
        return value_named(self._model, name)

    def type_of(self, tensor: Value | str) -> str:
        """The inferred dtype and shape, such as "float32[batch, 3]"."""
        return str(self._document.inference.type_of(value_named(self._model, tensor)))

    def array(self, tensor: Value | str) -> NDArray[Any]:
        """A copy of the values of an initializer or a Constant node."""
        value = value_named(self._model, tensor)
        if not isinstance(stored := value.stored, TensorProto):
            raise OnnxLspError(f"{quote(value.name)} is not stored in the model as a dense tensor")
        return TensorData(self._model, stored).array().copy()

    def format_tensor(
        self,
        tensor: Value | str,
        *,
        profile: Literal["default", "short", "full"] = "default",
        precision: int | None = None,
        threshold: int | None = None,
        edgeitems: int | None = None,
        linewidth: int | None = None,
        sci_mode: bool | None = None,
    ) -> str:
        """A stored tensor's values as PyTorch prints them, with the options of `torch.set_printoptions`."""
        options = PrintOptions(profile, precision, threshold, edgeitems, linewidth, sci_mode)
        return print_tensor(self._model, value_named(self._model, tensor), options)

    def check(self) -> list[Diagnostic]:
        """What `onnx-lsp check` would report."""
        return list(self._document.with_weights_scanned().diagnostics)

    def draw(self, **options: object) -> "pydot.Dot":
        """The drawing that `onnx-lsp graph` gives."""
        from lsp_server.operations.drawing import draw

        return draw(self._document, **options)

    def edit(self) -> Edit["Model"]:
        """Starts a batch of edits, whose `finish` gives the new model."""
        return Edit(self._document, self._edited)

    def edit_interface(
        self,
        *,
        rename: Mapping[str, str] | None = None,
        dims: Mapping[str, int] | None = None,
        shapes: Mapping[str, str | Sequence[int | str | None]] | None = None,
        dtypes: Mapping[str, str] | None = None,
        add_outputs: Sequence[Value | str] = (),
        drop_outputs: Sequence[Value | str] = (),
        strip_metadata: bool = False,
    ) -> "Model":
        """The model as `onnx-lsp edit` would make it. A shape is a list of sizes and names, or their text."""
        edits = editing.Edits(
            rename or {},
            {name: operator.index(size) for name, size in (dims or {}).items()},
            {name: editing.parse_shape(shape) for name, shape in (shapes or {}).items()},
            dtypes or {},
            self._names(add_outputs),
            self._names(drop_outputs),
            strip_metadata,
        )
        return self._edited(editing.edit_interface(self._document, edits).after)

    def fix(self, unsafe: bool = False) -> "Model":
        """The model with the quick fixes applied that `onnx-lsp check --fix` would apply.

        A fix that is refused gives a warning, and so does running out of rounds.
        """
        fixed = fixing.fix_all(self._document, unsafe)
        for note in fixed.notes:
            warnings.warn(note, stacklevel=2)
        return self._edited(fixed.document)

    def extract(self, sources: Sequence[Value | str] = (), targets: Sequence[Value | str] = ()) -> "Model":
        """The part between tensors. An unused source or an unreached target gives a warning."""
        part, document = extraction.extract(self._document, self._names(sources), self._names(targets))
        for note in part.notes:
            warnings.warn(note, stacklevel=2)
        return Model(document)

    def rewrite(
        self,
        *passes: str | PatternPass,
        opset: int | None = None,
        keep: Sequence[str] = (),
        inputs: str | os.PathLike[str] | None = None,
    ) -> "Model":
        """Upgrades to `opset` if one is given, then applies built-in passes, named, or pattern passes.

        They leave the operators in `keep` alone. `float16` runs the model on the file `inputs`, if given.
        """
        if inputs is not None and "float16" not in passes:
            warnings.warn("`inputs` has no effect: it only applies to the pass float16", stacklevel=2)
        kept, feed = [keep] if isinstance(keep, str) else keep, None if inputs is None else absolute(inputs)
        return self._edited(
            rewriting.rewrite(self._document, passes, opset=opset, keep=kept, inputs=feed).after
        )

    def save(
        self, path: str | os.PathLike[str], *, external: bool | None = None, backup: bool = False
    ) -> Saved:
        """`external` moves the weights to a side file, or into the model. After saving over the file that
        this model came from, open it again.
        """
        return saving.save_edited(self._source, self._document, Path(path), external=external, backup=backup)

    def _edited(self, document: ModelDocument) -> "Model":
        return Model(document, self._source)

    def _names(self, tensors: Sequence[Value | str]) -> list[str]:
        """A string is a sequence too, but nobody means its letters."""
        return [
            value_named(self._model, each).name
            for each in ([tensors] if isinstance(tensors, str) else tensors)
        ]
