"""The operators that we lower by recipes of our own.

onnx has function bodies for some of them, but only from late opsets on, and in forms that overflow or that
`fuse` could not find again.
"""

from collections.abc import Callable, Mapping
from types import MappingProxyType

from lsp_server.model.graph import Node
from lsp_server.rewrite.drafting.draft import Draft, Tensor
from lsp_server.rewrite.passes.lowering import activations, normalizations, reductions
from lsp_server.rewrite.passes.lowering.gemm import gemm

RECIPES: Mapping[str, Callable[[Draft, Node], Tensor | list[Tensor]]] = MappingProxyType(
    {
        "Gemm": gemm,
        "Mean": reductions.mean,
        "Sum": reductions.total,
        "ReduceL1": reductions.compound_reduction,
        "ReduceL2": reductions.compound_reduction,
        "ReduceLogSum": reductions.compound_reduction,
        "ReduceLogSumExp": reductions.compound_reduction,
        "ReduceSumSquare": reductions.compound_reduction,
        "BatchNormalization": normalizations.batch_normalization,
        "GroupNormalization": normalizations.group_normalization,
        "InstanceNormalization": normalizations.instance_normalization,
        "LayerNormalization": normalizations.layer_normalization,
        "LpNormalization": normalizations.lp_normalization,
        "LRN": normalizations.local_response_normalization,
        "MeanVarianceNormalization": normalizations.mean_variance_normalization,
        "RMSNormalization": normalizations.rms_normalization,
        "Celu": activations.exponential_linear,
        "Clip": activations.clip,
        "Elu": activations.exponential_linear,
        "Gelu": activations.gelu,
        "HardSigmoid": activations.hard_sigmoid,
        "HardSwish": activations.hard_swish,
        "LeakyRelu": activations.leaky_relu,
        "LogSoftmax": activations.softmax,
        "Mish": activations.mish,
        "PRelu": activations.leaky_relu,
        "Relu": activations.relu,
        "Selu": activations.exponential_linear,
        "Shrink": activations.shrink,
        "Softmax": activations.softmax,
        "Softplus": activations.softplus,
        "Softsign": activations.softsign,
        "Swish": activations.swish,
        "ThresholdedRelu": activations.thresholded_relu,
    }
)
