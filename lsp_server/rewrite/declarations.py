"""Turns what the shape engine inferred into the types that a model declares."""

from onnx import TypeProto

from lsp_server.shapes import Expr, Inference, TensorType, Type, type_to_proto


def declaration_of(inferred: Type, inference: Inference) -> TypeProto | None:
    """None when the element type is not known, since a declaration needs one."""

    def name_of(size: Expr) -> str | None:
        if size.name is not None and (declared := inference.input_dims.get(size.name)):
            return declared
        # The names that the engine made up mean nothing outside it.
        return str(size) if size.names.isdisjoint(inference.dims) else None

    element = inferred
    while not isinstance(element, TensorType):
        element = element.element
    return type_to_proto(inferred, name_of) if element.dtype else None
