"""What an operator takes and gives, in one form for ONNX's, onnxruntime's and a model's own functions."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

from onnx import AttributeProto, FunctionProto, defs

from lsp_server.model.dtypes import SCHEMA_SPELLINGS
from lsp_server.model.graph import Graph, Node
from lsp_server.model.protos import text_of

UNBOUNDED = 2**31 - 1
"""The largest count of an operator that takes any number of inputs or outputs."""
COMMUTATIVE = frozenset(
    {"Add", "Mul", "Sum", "Mean", "Min", "Max", "Equal", "And", "Or", "Xor"}
    | {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}
)
"""The operators whose inputs may come in any order."""
DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
"""The attributes whose integer is the element type of the output."""


class Parameter(NamedTuple):
    name: str
    type_name: str = ""
    """A type variable such as "T", or a type such as "tensor(int64)"."""
    option: Literal["single", "optional", "variadic"] = "single"
    types: frozenset[str] = frozenset()
    """What it accepts, as schemas spell it. Known for ONNX's operators only."""
    is_homogeneous: bool = True
    """False when the inputs that it stands for may differ in type."""
    documentation: str = ""

    @property
    def dtypes(self) -> tuple[int, ...]:
        """The element types of the tensors that it accepts."""
        return _dtypes_among(self.types)


class Attribute(NamedTuple):
    name: str
    kind: int = AttributeProto.UNDEFINED
    is_required: bool = False
    default: AttributeProto | None = None
    documentation: str = ""


class Signature(NamedTuple):
    domain: str
    name: str
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    input_counts: Sequence[int]
    output_counts: Sequence[int]
    attributes: Mapping[str, Attribute]
    since: int = 0
    """The opset that brought this version."""
    is_deprecated: bool = False
    takes_any_attribute: bool = False
    schema: defs.OpSchema | None = None
    """For an operator of ONNX."""
    body: Graph | None = None
    """For a function of the model."""

    def input_slot(self, keyword: str) -> int | None:
        """The input that a keyword names. Many attributes, such as `axes`, became inputs in later opsets."""
        slots = (slot for slot, parameter in enumerate(self.inputs) if parameter.name.lower() == keyword)
        return None if keyword in self.attributes else next(slots, None)


def parameter_at(parameters: Sequence[Parameter], slot: int) -> Parameter | None:
    if slot < len(parameters):
        return parameters[slot]
    return parameters[-1] if parameters and parameters[-1].option == "variadic" else None


def default_of(signature: Signature | None, name: str) -> AttributeProto | None:
    return signature.attributes[name].default if signature and name in signature.attributes else None


@cache
def newest_standard_opsets() -> Mapping[str, int]:
    """ONNX's own domains, each with the newest opset that the installed onnx defines."""
    return {domain: newest for domain, (_, newest) in defs.C.schema_version_map().items()}


@cache
def standard_operators() -> frozenset[tuple[str, str]]:
    """The domain and the name of each."""
    return frozenset((schema.domain, schema.name) for schema in defs.get_all_schemas())


def standard_names(domain: str) -> list[str]:
    return sorted(name for home, name in standard_operators() if home == domain)


@lru_cache(maxsize=4096)
def standard_signature(domain: str, op_type: str, opset: int) -> Signature | None:
    """The version of ONNX's operator that is in force at `opset`, even if it says that it is withdrawn."""
    try:
        schema: Any = defs.get_schema(op_type, max(0, min(opset, UNBOUNDED)), domain)
    except defs.SchemaError:
        return None
    if schema.since_version != opset:
        return standard_signature(domain, op_type, schema.since_version)
    output_counts: Sequence[int] = range(schema.min_output, schema.max_output + 1)
    # onnx's bindings show neither that this operator's outputs come all or none, nor the leniency below.
    if (domain, op_type) == ("", "BatchNormalization"):
        output_counts = (schema.min_output, schema.max_output)
    return Signature(
        domain,
        op_type,
        tuple(map(_parameter, schema.inputs)),
        tuple(map(_parameter, schema.outputs)),
        range(schema.min_input, schema.max_input + 1),
        output_counts,
        {name: _attribute(entry) for name, entry in sorted(schema.attributes.items())},
        schema.since_version,
        schema.deprecated,
        takes_any_attribute=(domain, op_type) == ("", "LayerNormalization"),
        schema=schema,
    )


def standard_signature_of(node: Node) -> Signature | None:
    return None if node.opset is None else standard_signature(node.domain, node.op_type, node.opset)


def standard_versions(domain: str, op_type: str, with_withdrawn: bool = False) -> dict[int, Signature]:
    """An operator's signature at each opset at which it may be used, oldest first."""
    if (domain, op_type) not in standard_operators():
        return {}
    opsets = range(1, newest_standard_opsets()[domain] + 1)
    versions = ((opset, standard_signature(domain, op_type, opset)) for opset in opsets)
    return {
        opset: found for opset, found in versions if found and (with_withdrawn or not found.is_deprecated)
    }


def function_signature(body: Graph) -> Signature:
    proto = body.proto
    assert isinstance(proto, FunctionProto)
    attributes = [Attribute(text_of(name)) for name in proto.attribute]
    attributes += [
        Attribute(text_of(entry.name), entry.type, default=entry) for entry in proto.attribute_proto
    ]
    return Signature(
        text_of(proto.domain),
        body.name,
        tuple(Parameter(value.name) for value in body.inputs),
        tuple(map(Parameter, body.output_names)),
        range(len(body.inputs) + 1),
        (len(body.outputs),),
        {attribute.name: attribute for attribute in attributes},
        body=body,
    )


def _parameter(formal: Any) -> Parameter:
    option, types = formal.option.name.lower(), frozenset(formal.types)
    return Parameter(formal.name, formal.type_str, option, types, formal.is_homogeneous, formal.description)


def _attribute(entry: Any) -> Attribute:
    default = entry.default_value
    return Attribute(
        entry.name, int(entry.type), entry.required, default if default.type else None, entry.description
    )


@cache
def _dtypes_among(types: frozenset[str]) -> tuple[int, ...]:
    return tuple(sorted(dtype for dtype, spelling in SCHEMA_SPELLINGS.items() if spelling in types))


def draws_random_numbers(node: Node) -> bool:
    signature = standard_signature_of(node)
    return signature is not None and "seed" in signature.attributes and not node.is_op("Dropout")
