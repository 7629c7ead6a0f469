"""Adds and drops outputs, and gives inputs and outputs another dtype."""

from collections.abc import Mapping, Sequence

from onnx import TensorProto, ValueInfoProto, helper

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.wording import did_you_mean, listed, quote
from lsp_server.model.declared_types import declared_type
from lsp_server.model.dtypes import COMPLEX, dtype_name, dtype_named
from lsp_server.model.graph import Value
from lsp_server.model.index import Model
from lsp_server.model.sites import Part, Site
from lsp_server.rewrite.declarations import declaration_of, with_declared_dtype
from lsp_server.rewrite.editor import Editor
from lsp_server.rewrite.extraction import tensor_named
from lsp_server.rewrite.interface.renaming import rename
from lsp_server.shapes import Inference

_USUAL_DTYPES = ("float32", "float16", "float64", "int64", "int32", "int8", "uint8", "bool")
# The names of ONNX's text syntax, where they are not NumPy's.
_SPELLINGS = {"float": "float32", "double": "float64"}


def change_outputs(model: Model, inference: Inference, added: Sequence[str], dropped: Sequence[str]) -> Model:
    """What only the dropped outputs needed goes too. The inputs stay, since callers feed them."""
    editor, graph = Editor(model), model.main
    for name in dropped:
        if name not in graph.output_names:
            raise no_such("output", name, graph.output_names)
    for index, name in enumerate(graph.output_names):
        if name in dropped:
            editor.remove_entry(Site(graph.path, Part.OUTPUT, index))
    for name in dict.fromkeys(added):
        value = tensor_named(model, name)
        if value.is_output:
            raise OnnxLspError(f"{quote(name)} is an output already")
        if (declared := declaration_of(inference.type_of(value), inference) or value.declared) is None:
            raise OnnxLspError(
                f"The element type of {quote(name)} is not known, so it cannot be an output. "
                "Declare the type in the model's value_info"
            )
        editor.add_output(graph, ValueInfoProto(name=name, type=declared))
        for site, _ in value.declarations:
            if site.part is Part.VALUE_INFO:
                editor.remove_entry(site)
    if not added and set(dropped) >= set(graph.output_names):
        raise OnnxLspError("Refused: the model would have no output left")
    return editor.finish(prune=True)


def change_dtypes(model: Model, dtypes: Mapping[str, str]) -> Model:
    """The graph computes as before, and a Cast stands at the border. Callers see the same names."""
    editor, graph, names = Editor(model), model.main, dict[str, str]()
    for name, spelling in dtypes.items():
        value, new = _port(model, name), dtype_called(spelling)
        old = declared_type(value.declared).dtype
        if new == old:
            continue
        if not COMPLEX.isdisjoint((old, new)):
            raise OnnxLspError(f"Cannot change the dtype of {quote(name)}: Cast takes no complex numbers")
        inner, node_name = (
            editor.fresh_name(f"{name}_{dtype_name(old)}"),
            editor.fresh_node_name(f"cast_{name}"),
        )
        cast = helper.make_node("Cast", [name], [inner], node_name, to=old if value.is_input else new)
        if value.is_input:
            editor.add_nodes(graph, [cast], before=next(iter(graph.nodes), None))
            editor.replace_tensor(value, inner)
        else:
            editor.add_nodes(graph, [cast])
            names |= {name: inner, inner: name}
        for site, declared in value.declarations:
            if value.is_input or site.part is Part.OUTPUT:
                editor.set_type(site, with_declared_dtype(declared, new))
            if site.part is Part.OUTPUT:
                editor.set_returned(site, inner)
    return rename(editor.finish(), names)


def dtype_called(spelling: str) -> int:
    name = _SPELLINGS.get(spelling.lower(), spelling.lower())
    if (dtype := dtype_named(name)) == TensorProto.UNDEFINED:
        advice = did_you_mean(name, _USUAL_DTYPES, f"The usual ones are {listed(_USUAL_DTYPES, 8)}")
        raise UsageError(f"There is no dtype {quote(spelling)}{advice}")
    return dtype


def _port(model: Model, name: str) -> Value:
    ports = {value.name: value for value in (*model.main.inputs, *model.main.outputs) if value}
    if (value := ports.get(name)) is None:
        raise no_such("input or output", name, list(ports))
    declared, refusal = declared_type(value.declared), f"Cannot change the dtype of {quote(name)}"
    if declared.kind != "tensor" or not declared.dtype:
        raise OnnxLspError(f"{refusal}: it is not declared as a tensor of a known dtype")
    if value.is_input and value.is_output:
        raise OnnxLspError(f"{refusal}: it is both an input and an output")
    if value.is_input and value.initializer is not None:
        raise OnnxLspError(
            f"{refusal}: it has a default value, which is stored as {dtype_name(declared.dtype)}"
        )
    return value


def no_such(role: str, name: str, known: Sequence[str]) -> OnnxLspError:
    advice = did_you_mean(name, known, f"It has {listed(list(map(quote, known)), 12) or 'none'}")
    return OnnxLspError(f"The model has no {role} {quote(name)}{advice}")
