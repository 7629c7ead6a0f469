"""The rule of each operator, by family. An operator that has none is left to onnx's own inference."""

from lsp_server.shapes.call import Rule
from lsp_server.shapes.operators import (
    attention,
    branching,
    classical,
    convolution,
    creation,
    elementwise,
    indexing,
    joining,
    loops,
    matrices,
    microsoft,
    microsoft_attention,
    nchwc,
    normalization,
    quantization,
    recurrent,
    reduction,
    resampling,
    reshaping,
    sequences,
    signal,
    text,
)

_STANDARD = (
    *(attention, branching, convolution, creation, elementwise, indexing, joining, loops, matrices),
    *(normalization, quantization, recurrent, reduction, resampling, reshaping, sequences, signal, text),
)
_FAMILIES = {
    "": _STANDARD,
    "ai.onnx.ml": (classical,),
    "com.microsoft": (microsoft, microsoft_attention),
    "com.microsoft.nchwc": (nchwc,),
}

RULES: dict[tuple[str, str], Rule] = {
    (domain, op_type): rule
    for domain, families in _FAMILIES.items()
    for family in families
    for op_types, rule in family.RULES.items()
    for op_type in op_types.split()
}
"""By domain and operator. Each family's own table lists the operators that share a rule in one key."""
