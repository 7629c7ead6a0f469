"""Applies the pattern passes of `simplify`, all in one sweep."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from onnx import TensorProto

from lsp_server.base.wording import byte_size
from lsp_server.model.graph import Node
from lsp_server.model.tensor_data import stored_bytes
from lsp_server.rewrite.drafting.draft import Draft
from lsp_server.rewrite.drafting.facts import Refusal
from lsp_server.rewrite.drafting.run import Skip
from lsp_server.rewrite.passes.fusing import linear
from lsp_server.rewrite.passes.simplifying import chains, no_ops, weights
from lsp_server.rewrite.passes.simplifying.sweep import MOST_BYTES, Sweep
from lsp_server.rewrite.patterns.matching import Matcher, Stage

_PASSES = tuple(
    replace(each, name=title)
    for title, each in (
        ("no-op", no_ops.no_ops),
        ("zero bias", no_ops.zero_bias),
        ("chain", chains.chains),
        ("Slice chain", chains.slices),
        ("Conv+BatchNormalization", linear.conv_with_batch_normalization),
        ("folded into Conv", weights.into_conv),
        ("ConvTranspose+BatchNormalization", weights.into_conv_transpose),
        ("folded into Gemm", weights.into_gemm),
        ("Gemm", linear.matmul_with_add),
    )
)


def apply_patterns(sweep: Sweep) -> None:
    for each in _PASSES:
        matcher = Matcher(sweep.run, each, partial(_guard, sweep, each.name), explains=False)
        for draft in matcher.drafts():
            if sweep.taken.isdisjoint(draft.replaced):
                with sweep.trying(each.name, draft.root):
                    _take_room(sweep, draft)
                    sweep.add(draft)
        misses = (miss for miss in matcher.near_matches if miss.stage >= Stage.REPLACEMENT)
        sweep.skipped += [Skip(each.name, miss.root.label, miss.reason) for miss in misses]


def _guard(sweep: Sweep, title: str, nodes: Sequence[Node]) -> None:
    sweep.require_changeable(title, nodes)
    layer = next((node for node in nodes if node.is_op("Conv", "ConvTranspose", "Gemm")), None)
    if layer and layer is not nodes[-1] and (weight := layer.input(1)):
        stored = sweep.facts.stored(weight)
        if stored.data_type not in (TensorProto.FLOAT, TensorProto.DOUBLE):
            raise Refusal("its weights would be rounded to less than float32")
        # Patterns compute in float64.
        if 8 * math.prod(stored.dims) > MOST_BYTES and not nodes[-1].is_op("Add"):
            raise Refusal(f"changing its weights would take more than {byte_size(MOST_BYTES)}")


def _take_room(sweep: Sweep, draft: Draft) -> None:
    """A weight that something else reads too stays, beside its changed copy."""
    model = sweep.facts.model
    read = {name for node in draft.nodes for name in node.input}
    dropped = {value for node in draft.replaced for value in node.reads if value.name not in read}
    freed = stored_bytes(model, (each.stored for each in dropped if sweep.is_only_for(each, draft.replaced)))
    sweep.room.take(stored_bytes(model, draft.constants.values()) - freed)
