"""The fusions, in their order."""

from dataclasses import replace

from lsp_server.rewrite.drafting.run import Run
from lsp_server.rewrite.passes.fusing import activations, linear, normalizations
from lsp_server.rewrite.passes.fusing.sums import SumGuard
from lsp_server.rewrite.patterns.applying import apply_pattern_passes

# The order matters: a layer normalization holds an RMS normalization, and most of them hold an Add.
FUSIONS = tuple(
    replace(fusion, name=title)
    for title, fusion in (
        ("LayerNormalization", normalizations.layer_normalization),
        ("RMSNormalization", normalizations.rms_normalization),
        ("Gelu", activations.gelu),
        ("Softmax", activations.softmax),
        ("Conv+BatchNormalization", linear.conv_with_batch_normalization),
        ("Gemm", linear.matmul_with_add),
        ("Sum", linear.add_chains),
    )
)


def fuse(run: Run) -> None:
    apply_pattern_passes(run, FUSIONS, {"Sum": SumGuard()})
