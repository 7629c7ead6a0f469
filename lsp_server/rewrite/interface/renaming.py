"""Renames tensors and dims, wherever the model mentions them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from onnx import TypeProto

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import closest, quote
from lsp_server.model.declared_types import declared_type
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.lookup import require_value
from lsp_server.model.protos import text_of
from lsp_server.rewrite.declarations import declarations_in, with_declared_dims
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.editor.names import training_names

_WORD = re.compile(r"\w+")


def dim_names(model: Model) -> set[str]:
    """The declared names, and the words of those that are expressions, such as "past + seq"."""
    texts = {name for _, declared in declarations_in(model) for name in _names_in(declared)}
    words = (word for text in filter(_is_expression, texts) for word in _WORD.findall(text))
    return texts | set(filter(str.isidentifier, words))


def rename(model: Model, names: Mapping[str, str]) -> Model:
    """All at once, so two names can be swapped. Dims may be given one name, and tensors may not."""
    editor, known_dims = Editor(model), dim_names(model)
    tensors = {old: new for old, new in names.items() if model.find_value(old)}
    for old, new in names.items():
        if not new.strip():
            raise OnnxLspError(f"Cannot rename {quote(old)}: the new name is empty")
        if old not in tensors and old not in known_dims:
            if meant := closest(old, known_dims):
                raise OnnxLspError(
                    f"The model has no tensor or dim {quote(old)}. Did you mean {quote(meant)}?"
                )
            require_value(model, old)
        if old not in tensors and new.strip().lstrip("-").isdecimal():
            raise OnnxLspError(f"Cannot rename the dim {quote(old)} to a number. Pin it instead")
    _rename_tensors(editor, tensors)
    _rename_dims(editor, {old: new for old, new in names.items() if old not in tensors})
    return editor.finish()


def _rename_tensors(editor: Editor, names: Mapping[str, str]) -> None:
    model, counts = editor.model, Counter(names.values())
    for old, new in names.items():
        values = _values_named(model, old)
        if counts[new] > 1:
            raise OnnxLspError(f"Cannot give several tensors the name {quote(new)}")
        if new not in names and any(new in _names_around(model, value) for value in values):
            raise OnnxLspError(f"Cannot rename {quote(old)} to {quote(new)}: the model has such a tensor")
        if old in training_names(model):
            raise OnnxLspError(f"Cannot rename {quote(old)}: the graphs that train the model use that name")
        for value in values:
            editor.rename_tensor(value, new)


def _values_named(model: Model, name: str) -> list[Value]:
    """The branches of an If often use the same names. A local function's names are its own."""
    found = [graph.values[name] for graph in model.main.walk() if name in graph.values]
    return found or [require_value(model, name)]


def _names_around(model: Model, value: Value) -> Iterator[str]:
    for graph in model.graphs[value.graph.path[:1]].walk():
        yield from graph.values
        yield from (text_of(entry.name) for entry in graph.proto.value_info)


def _rename_dims(editor: Editor, names: Mapping[str, str]) -> None:
    def renamed(text: str) -> str:
        if text in names or not _is_expression(text):
            return names.get(text, text)
        return _WORD.sub(lambda word: names.get(word[0], word[0]), text)

    for site, declared in declarations_in(editor.model) if names else ():
        if dims := declared_type(declared).innermost.dims:
            new = tuple(renamed(dim) if isinstance(dim, str) else dim for dim in dims)
            if new != dims:
                editor.set_type(site, with_declared_dims(declared, new))


def _names_in(declared: TypeProto) -> list[str]:
    return [dim for dim in declared_type(declared).innermost.dims or () if isinstance(dim, str)]


def _is_expression(text: str) -> bool:
    """The words of "past + seq" are dims, and those of "batch size" are not."""
    return any(sign in text for sign in "+-*/(")
