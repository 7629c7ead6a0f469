"""What an operator takes and gives, in one form for ONNX's operators and for onnxruntime's own."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple, SupportsInt, cast

from onnx import AttributeProto, defs

from lsp_server.model.schemas import find_schema

UNBOUNDED = 2**31 - 1
"""The largest count of an operator that takes any number of inputs or outputs."""

_OPTIONS: dict[object, Literal["single", "optional", "variadic"]] = {
    defs.OpSchema.FormalParameterOption.Single: "single",
    defs.OpSchema.FormalParameterOption.Optional: "optional",
    defs.OpSchema.FormalParameterOption.Variadic: "variadic",
}
_ATTRIBUTE_TYPES: dict[int, str] = {
    AttributeProto.FLOAT: "a float",
    AttributeProto.INT: "an integer",
    AttributeProto.STRING: "a string",
    AttributeProto.TENSOR: "a tensor",
    AttributeProto.GRAPH: "a graph",
    AttributeProto.SPARSE_TENSOR: "a sparse tensor",
    AttributeProto.TYPE_PROTO: "a type",
    AttributeProto.FLOATS: "a list of floats",
    AttributeProto.INTS: "a list of integers",
    AttributeProto.STRINGS: "a list of strings",
    AttributeProto.TENSORS: "a list of tensors",
    AttributeProto.GRAPHS: "a list of graphs",
    AttributeProto.SPARSE_TENSORS: "a list of sparse tensors",
    AttributeProto.TYPE_PROTOS: "a list of types",
}


class Parameter(NamedTuple):
    name: str
    type_name: str
    """A type parameter such as "T", or a type such as "tensor(int64)"."""
    option: Literal["single", "optional", "variadic"]


class Signature(NamedTuple):
    since: int
    deprecated: bool
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    input_counts: Sequence[int]
    output_counts: Sequence[int]
    attributes: Mapping[str, int]
    """The `AttributeProto.AttributeType` of each attribute."""
    required: tuple[str, ...]
    takes_any_attribute: bool = False
    is_standard: bool = False


def attribute_type_name(kind: int) -> str:
    return _ATTRIBUTE_TYPES.get(kind, "untyped")


def parameter_at(parameters: tuple[Parameter, ...], slot: int) -> Parameter | None:
    if slot < len(parameters):
        return parameters[slot]
    return parameters[-1] if parameters and parameters[-1].option == "variadic" else None


@cache
def newest_standard_opsets() -> Mapping[str, int]:
    """ONNX's own domains, each with the newest opset that the installed onnx defines."""
    return {domain: newest for domain, (_, newest) in defs.C.schema_version_map().items()}


@lru_cache(maxsize=4096)
def standard_signature(domain: str, op_type: str, opset: int) -> Signature | None:
    schema = find_schema(domain, op_type, opset)
    if schema is None:
        return None
    output_counts: Sequence[int] = range(schema.min_output, schema.max_output + 1)
    # onnx's bindings show neither that this operator's outputs come all or none, nor the leniency below.
    if (domain, op_type) == ("", "BatchNormalization"):
        output_counts = (schema.min_output, schema.max_output)
    return Signature(
        schema.since_version,
        schema.deprecated,
        _parameters(schema.inputs),
        _parameters(schema.outputs),
        range(schema.min_input, schema.max_input + 1),
        output_counts,
        {name: int(cast(SupportsInt, attribute.type)) for name, attribute in schema.attributes.items()},
        tuple(sorted(name for name, attribute in schema.attributes.items() if attribute.required)),
        takes_any_attribute=(domain, op_type) == ("", "LayerNormalization"),
        is_standard=True,
    )


def standard_versions(domain: str, op_type: str) -> dict[int, Signature]:
    """An operator's signature at each opset at which it may be used."""
    if (domain, op_type) not in standard_operators():
        return {}
    opsets = range(1, newest_standard_opsets()[domain] + 1)
    signatures = {opset: standard_signature(domain, op_type, opset) for opset in opsets}
    return {opset: found for opset, found in signatures.items() if found and not found.deprecated}


@cache
def standard_operators() -> frozenset[tuple[str, str]]:
    """The domain and the name of each."""
    return frozenset((schema.domain, schema.name) for schema in defs.get_all_schemas())


def _parameters(formals: Sequence[defs.OpSchema.FormalParameter]) -> tuple[Parameter, ...]:
    return tuple(Parameter(formal.name, formal.type_str, _OPTIONS[formal.option]) for formal in formals)
