"""Operator schemas, as onnx defines them."""

from functools import lru_cache

from onnx import defs

from lsp_server.model.graph import Node

FIRST_IR_WITH_PLAIN_INITIALIZERS = 4
"""Before this IR version, every initializer must also be an input, which callers cannot override."""
COMMUTATIVE = frozenset(
    {"Add", "Mul", "Sum", "Mean", "Min", "Max", "Equal", "And", "Or", "Xor"}
    | {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}
)
"""The operators whose inputs may come in any order."""

_LARGEST_OPSET = 2**31 - 1


@lru_cache(maxsize=4096)
def find_schema(domain: str, op_type: str, opset: int) -> defs.OpSchema | None:
    """The version of an operator that is in force at `opset`."""
    try:
        return defs.get_schema(op_type, max(0, min(opset, _LARGEST_OPSET)), domain)
    except defs.SchemaError:
        return None


def schema_of(node: Node) -> defs.OpSchema | None:
    return None if node.opset is None else find_schema(node.domain, node.op_type, node.opset)
