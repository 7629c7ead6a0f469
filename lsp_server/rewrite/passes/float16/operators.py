"""Which inputs and outputs of a node may be float16."""

from collections.abc import Iterator, Sequence

from onnx import TensorProto

from lsp_server.base.wording import quote
from lsp_server.model.graph import Node, Value
from lsp_server.operators.bodies import is_expanded_on_load
from lsp_server.operators.signatures import Parameter, Signature, draws_random_numbers, parameter_at
from lsp_server.rewrite.drafting.facts import Facts, Refusal
from lsp_server.rewrite.passes.arguments import require_well_formed

MOVING = (
    *("Cast", "CastLike", "Concat", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity"),
    *("Pad", "Reshape", "ScatterND", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze"),
    "Where",
)
"""Operators whose outputs hold only numbers of their inputs."""
MEASURING = ("Shape", "Size")

OWN_OPERATORS = {
    **dict.fromkeys(("Attention", "MultiHeadAttention", "RotaryEmbedding"), ("T",)),
    **dict.fromkeys(("BiasGelu", "FastGelu", "Gelu", "QuickGelu", "FusedMatMul"), ("T",)),
    **dict.fromkeys(("EmbedLayerNormalization", "SkipLayerNormalization"), ("T",)),
    **dict.fromkeys(("LayerNormalization", "SimplifiedLayerNormalization"), ("T", "V")),
    "SkipSimplifiedLayerNormalization": ("T",),
}
"""The type variables of onnxruntime's operators that take float16, of which the target's table is silent."""

_DELICATE = {
    **dict.fromkeys(
        ("AffineGrid", "GridSample", "MaxRoiPool", "OneHot", "RoiAlign"), "it works on positions"
    ),
    **dict.fromkeys(("Det", "DFT", "ReduceProd", "STFT"), "its rounding errors would add up"),
}
_UNKNOWN = "it is not known to take float16"
_SETTINGS = {("Resize", "roi"), ("Dropout", "ratio")}
"""The signature lets these be float16, but kernels read them as float32."""
_WITH_FLOAT32_BODY = ("GroupNormalization", "MeanVarianceNormalization")
"""Without a float16 kernel a runtime takes ONNX's body, which holds or rounds a float32 epsilon."""


def is_float32(facts: Facts, value: Value | None) -> bool:
    return facts.type_of(value).dtype == TensorProto.FLOAT


def is_widening(facts: Facts, node: Node) -> bool:
    """Whether it casts from float16, so that its input is the float16 form of its output."""
    return node.is_op("Cast") and facts.type_of(node.input(0)).dtype == TensorProto.FLOAT16


def operands(facts: Facts, node: Node) -> list[Value]:
    """The float32 inputs whose numbers it reads."""
    inputs = node.inputs[:1] if node.is_op("CastLike") else node.inputs
    return [value for value in inputs if value and is_float32(facts, value)]


def takes_either(facts: Facts, node: Node, slot: int) -> bool:
    """Whether this input may change its dtype, and nothing else has to follow."""
    if node.is_op("Cast", "CastLike"):
        return slot == 0 and not any(is_float32(facts, value) for value in node.outputs)
    return node.is_op(*MEASURING)


def half_slots(facts: Facts, node: Node) -> tuple[list[int], list[int]]:
    """The inputs and the outputs that turn float16 with the node. Raises `Refusal` if it has to stay."""
    signature = _signature(facts, node)
    inputs = dict(_open_slots(facts, signature, signature.inputs, node.inputs))
    outputs = dict(_open_slots(facts, signature, signature.outputs, node.outputs))
    if not node.is_op("Cast", "ConstantOfShape") and not set(outputs.values()) <= set(inputs.values()):
        raise Refusal("no input sets the dtype of its output")
    if not inputs and not outputs:
        raise Refusal(f"it takes no float16 at opset {node.opset}" if signature.schema else _UNKNOWN)
    return list(inputs), list(outputs)


def _signature(facts: Facts, node: Node) -> Signature:
    signature = facts.target.resolve(node)
    if signature is None:
        raise Refusal(_UNKNOWN)
    if not isinstance(signature, Signature):
        raise Refusal("it calls a local function. Inline that first, with `lower`")
    if node.subgraphs:
        raise Refusal("what enters and leaves a subgraph keeps its dtype")
    if draws_random_numbers(node):
        raise Refusal("it draws random numbers")
    if signature.schema and node.domain:
        raise Refusal(f"the operators of {node.domain} work with float32 attributes")
    if node.is_op("BatchNormalization") and len(node.outputs) > 1:
        raise Refusal("it is in training mode")
    if node.is_op("ScatterElements", "ScatterND") and node.attribute("reduction", "none") != "none":
        raise Refusal("onnxruntime has no reductions for it in float16")
    if node.is_op("Transpose") and _moves_batch_for_matmul(facts, node):
        raise Refusal("onnxruntime would crash on loading it in float16 before a MatMul")
    if node.is_op(*_DELICATE):
        raise Refusal(_DELICATE[node.op_type])
    if node.is_op(*_WITH_FLOAT32_BODY) and is_expanded_on_load(signature, node.opset or 0):
        raise Refusal(f"{facts.target.name} would replace it by a body that needs float32")
    for value in filter(None, node.inputs + node.outputs):
        if not facts.type_of(value).dtype:
            raise Refusal(f"{quote(value.name)} is no tensor of a known dtype")
    if signature.schema:
        require_well_formed(node, signature)
    return signature


def _moves_batch_for_matmul(facts: Facts, node: Node) -> bool:
    """onnxruntime swaps such a Transpose with a Cast to fuse it, and leaves both unusable if ranks differ."""
    order = node.attribute("perm")
    rank = len(order) if isinstance(order, list) else 0
    if rank < 3 or order not in ([*range(1, rank), 0], [*range(1, rank - 1), 0, rank - 1]):
        return False
    readers = [reader for value in node.outputs if value for reader in value.consumers]
    for reader in readers:
        if reader.is_op("Cast", "Dropout", "Identity"):
            readers += [later for value in reader.outputs if value for later in value.consumers]
    products = (reader for reader in readers if reader.op_type in ("MatMul", "FusedMatMul"))
    return any(len(facts.type_of(value).shape or ()) != rank for each in products for value in each.inputs)


def _open_slots(
    facts: Facts, signature: Signature, parameters: Sequence[Parameter], values: Sequence[Value | None]
) -> Iterator[tuple[int, str]]:
    """Each float32 slot that may be float16, with its type variable."""
    own = () if signature.schema else OWN_OPERATORS.get(signature.name, ())
    for slot, value in enumerate(values):
        parameter = parameter_at(parameters, slot)
        if not parameter or not is_float32(facts, value) or (signature.name, parameter.name) in _SETTINGS:
            continue
        if TensorProto.FLOAT16 in parameter.dtypes or parameter.type_name in own:
            yield slot, parameter.type_name
