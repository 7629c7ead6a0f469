"""Edits a model's interface, for `onnx-lsp edit`, the editor and the Python API."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from lsp_server.base.wording import printable, quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.index import Model
from lsp_server.operations.fixing import recheck, unpinned_inference
from lsp_server.rewrite.interface.edits import Edits, parse_shape
from lsp_server.rewrite.interface.freeing import BatchAxes, give_shapes
from lsp_server.rewrite.interface.metadata import strip_metadata
from lsp_server.rewrite.interface.ports import change_dtypes, change_outputs
from lsp_server.rewrite.interface.renaming import dim_names, rename
from lsp_server.rewrite.interface.resizing import pinned_shapes, requested_shapes, resize
from lsp_server.shapes import Inference, infer

__all__ = ["EditedInterface", "Edits", "edit_interface", "parse_shape"]


class EditedInterface(NamedTuple):
    before: ModelDocument
    after: ModelDocument
    """Checked, but not saved."""
    done: list[str]
    """What was done, and what the user may not expect, as sentences."""
    tensor_names: dict[str, str]
    """The new name of each tensor that was renamed."""
    batches: list[BatchAxes]
    """Each batch that was freed, by the old names."""

    def kept(self, ports: Iterable[str]) -> dict[str, str]:
        """The new names of the original's ports, but for a dropped one whose name another tensor took."""
        names = self.tensor_names
        return {name: names.get(name, name) for name in ports if name in names or name not in names.values()}


def edit_interface(document: ModelDocument, edits: Edits) -> EditedInterface:
    """Changes outputs, then shapes, dtypes and names. Refuses a result that has a new error."""
    source = model = document.require_model()
    edits, done, batches = _with_old_names(model, edits), [], list[BatchAxes]()

    def inference() -> Inference:
        return (
            unpinned_inference(document)
            if model is source
            else infer(model, target=document.inference.target)
        )

    if edits.add_outputs or edits.drop_outputs:
        model = change_outputs(model, inference(), edits.add_outputs, edits.drop_outputs)
        done += [f"Added the output {quote(name)}" for name in edits.add_outputs]
        done += [f"Dropped the output {quote(name)}" for name in edits.drop_outputs]
    if edits.shapes:
        model, batches, notes = give_shapes(model, inference(), requested_shapes(model, edits.shapes))
        done += notes
    if edits.dims:
        known = inference()
        model = resize(model, known, pinned_shapes(model, known, edits.dims))
        done += [f"Pinned {quote(name)} to {size}" for name, size in edits.dims.items()]
    if edits.dtypes:
        model = change_dtypes(model, edits.dtypes)
        done += [f"Made {quote(name)} {printable(dtype)}" for name, dtype in edits.dtypes.items()]
    tensors = {old: new for old, new in edits.rename.items() if model.find_value(old)}
    if edits.rename:
        # A dim that was pinned, or replaced by a shape, leaves nothing to rename.
        gone = dim_names(source) - dim_names(model) - tensors.keys()
        model = rename(model, {old: new for old, new in edits.rename.items() if old not in gone})
        done += [
            f"Renamed the {'tensor' if old in tensors else 'dim'} {quote(old)} to {quote(new)}"
            for old, new in edits.rename.items()
        ]
    if edits.strip_metadata:
        model, lines = strip_metadata(model)
        done += lines
    return EditedInterface(document, recheck(document, model), done, tensors, batches)


def _with_old_names(model: Model, edits: Edits) -> Edits:
    """`--rename x=pixels --dtype pixels=uint8` means what it seems to."""
    taken = dim_names(model) if edits.rename else set()
    olds = {new: old for old, new in edits.rename.items() if not model.find_value(new) and new not in taken}
    # The name of a dropped output is free for another tensor.
    heirs = olds | {new: old for old, new in edits.rename.items() if new in edits.drop_outputs}
    dims = {
        old: size
        for name, size in edits.dims.items()
        for old in [old for old, new in edits.rename.items() if new == name and old in taken] or [name]
    }
    return replace(
        edits,
        dims=dims,
        shapes={olds.get(name, name): shape for name, shape in edits.shapes.items()},
        dtypes={heirs.get(name, name): dtype for name, dtype in edits.dtypes.items()},
        add_outputs=[heirs.get(name, name) for name in edits.add_outputs],
        drop_outputs=[olds.get(name, name) for name in edits.drop_outputs],
    )
