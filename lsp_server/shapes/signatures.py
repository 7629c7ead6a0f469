"""What an operator's schema says of its inputs, outputs and attributes, in a form that is quick to apply."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from onnx import AttributeProto, TensorProto, defs

from lsp_server.base.wording import listed
from lsp_server.model.dtypes import dtype_name
from lsp_server.model.schemas import find_schema
from lsp_server.shapes.call import Call
from lsp_server.shapes.faults import DTYPE_MISMATCH, Fault
from lsp_server.shapes.types import OptionalType, SequenceType, TensorType, Type

_SPELLINGS = {number: f"tensor({name.lower()})" for name, number in TensorProto.DataType.items()}
_DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")


class Parameter(NamedTuple):
    variable: str | None
    """Its type variable. None when the inputs that it stands for may differ in type."""
    spellings: frozenset[str]
    dtypes: frozenset[int]


class Signature(NamedTuple):
    schema: defs.OpSchema
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    input_counts: range
    required_inputs: tuple[int, ...]
    attributes: frozenset[str]

    def fits(self, call: Call) -> bool:
        """False for a node whose inputs or attributes are not the operator's, which other rules report."""
        if len(call.types) not in self.input_counts or not all(map(call.has, self.required_inputs)):
            return False
        # onnx leaves names that start with two underscores to runtimes.
        return all(name in self.attributes or name.startswith("__") for name in call.attributes)

    def bind(self, call: Call) -> dict[str, int]:
        """Checks the inputs' types, and returns the slot that fixes each type variable."""
        bound: dict[str, int] = {}
        last = len(self.inputs) - 1
        for slot, kind in enumerate(call.types):
            variable, spellings, dtypes = self.inputs[min(slot, last)]
            if kind is None or (spelling := _spelling(kind)) is None:
                continue
            if spelling not in spellings and not isinstance(kind, OptionalType):
                names = sorted(filter(None, map(dtype_name, dtypes)), key=lambda name: (len(name), name))
                choices = listed(names, 8, "or") if names else f"a {min(spellings).partition('(')[0]}"
                reason = f"at opset {call.opset} that input must be {choices.replace('seq', 'sequence')}"
                raise Fault(f"take {{{slot}}}", reason, rule=DTYPE_MISMATCH)
            if variable and _spelling(call.type(first := bound.setdefault(variable, slot))) != spelling:
                raise Fault(
                    f"combine {{{first}}} with {{{slot}}}", _both(call, first, slot), rule=DTYPE_MISMATCH
                )
        return bound

    def output_dtype(self, call: Call, slot: int, bound: Mapping[str, int]) -> int:
        if not self.outputs:
            return 0
        variable, spellings, dtypes = self.outputs[min(slot, len(self.outputs) - 1)]
        if variable in bound:
            return call.tensor(bound[variable or ""]).dtype
        if len(spellings) == 1:
            return min(dtypes, default=0)
        for name in _DTYPE_ATTRIBUTES:
            if (attribute := call.attributes.get(name)) and attribute.type == AttributeProto.INT:
                return attribute.i if dtype_name(attribute.i) else 0
        return 0


@lru_cache(maxsize=4096)
def find_signature(domain: str, op_type: str, opset: int) -> Signature | None:
    if (schema := find_schema(domain, op_type, opset)) is None:
        return None
    single = defs.OpSchema.FormalParameterOption.Single
    return Signature(
        schema,
        tuple(map(_parameter, schema.inputs)),
        tuple(map(_parameter, schema.outputs)),
        range(schema.min_input, schema.max_input + 1),
        tuple(slot for slot, formal in enumerate(schema.inputs) if formal.option == single),
        frozenset(schema.attributes),
    )


def _parameter(formal: defs.OpSchema.FormalParameter) -> Parameter:
    spellings = frozenset(formal.types)
    dtypes = frozenset(dtype for dtype, spelling in _SPELLINGS.items() if spelling in spellings)
    return Parameter(formal.type_str if formal.is_homogeneous else None, spellings, dtypes)


def _spelling(kind: Type) -> str | None:
    """The type as schemas write it. None when it is not fully known, and for maps."""
    if isinstance(kind, TensorType):
        return _SPELLINGS[kind.dtype] if kind.dtype else None
    if isinstance(kind, SequenceType | OptionalType) and (element := _spelling(kind.element)):
        return f"{'seq' if isinstance(kind, SequenceType) else 'optional'}({element})"
    return None


def _both(call: Call, *slots: int) -> str:
    return " is not ".join(dtype_name(call.tensor(slot).dtype) or str(call.type(slot)) for slot in slots)
