"""Makes the declared shapes of outputs and inner tensors follow a change of sizes."""

from collections.abc import Mapping

from lsp_server.base.work import checkpoint
from lsp_server.model.declared_types import DeclaredDim, declared_type
from lsp_server.model.sites import MAIN, Part
from lsp_server.rewrite.declarations import declaration_of, with_declared_dims
from lsp_server.rewrite.editor import Editor
from lsp_server.shapes import Inference, TensorType
from lsp_server.shapes.types import innermost


def follow_sizes(
    editor: Editor, after: Inference, successors: Mapping[str, DeclaredDim], only_narrows: bool
) -> None:
    """`successors` says what became of the inputs' names. Unless the change `only_narrows` the inputs, a
    declared number that the engine cannot confirm may now be wrong, and onnxruntime plans its memory by it.
    """
    model = editor.model
    kept_names = {*after.input_dims.values()}

    def followed(old: DeclaredDim, new: DeclaredDim) -> DeclaredDim:
        if isinstance(old, str) and old in successors and not isinstance(new, int):
            return successors[old] if new is None else new
        if isinstance(old, str):
            # The exporter's own name for a size says as much as our expression, unless that is a plain one.
            is_stale = old in kept_names or any(name in old for name in successors)
            return new if isinstance(new, int) or new in kept_names or (new and is_stale) else old
        return old if new is None and only_narrows else new

    for value in model.values():
        checkpoint()
        if not value.declarations or value.graph.path[0] != MAIN or value.initializer is not None:
            continue
        shape = innermost(after.type_of(value)).shape
        dims = declared_type(declaration_of(TensorType(1, shape), after)).dims
        for site, declared in value.declarations:
            kind = declared_type(declared).innermost
            if (site.part is Part.INPUT and value.graph is model.main) or kind.kind is None:
                continue
            new = dims if site.part is Part.OUTPUT and value.graph is model.main else None
            if kind.dims is not None and (dims is None or len(dims) == len(kind.dims)):
                new = tuple(map(followed, kind.dims, dims or [None] * len(kind.dims)))
            elif kind.dims is not None:
                new = dims
            if new != kind.dims:
                editor.set_type(site, with_declared_dims(declared, new))
