"""`drift`: how far a candidate's outputs are from a reference's, and which nodes are to blame."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import listed, quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.execution.feeds import Trial
from lsp_server.execution.gaps import FLOAT16_ROUNDING_DB, ROUNDING_DB, gap_between
from lsp_server.execution.non_finite import non_finite_in
from lsp_server.execution.records import Drift, Gap
from lsp_server.execution.replaying import Replayed, Side, replay
from lsp_server.execution.runtime import ModelError, Values
from lsp_server.execution.session import LoadedModel
from lsp_server.execution.worker import Worker
from lsp_server.model import dtypes
from lsp_server.model.index import Model
from lsp_server.model.interface import Port, interface_of
from lsp_server.model.matching import roles
from lsp_server.model.protos import stored_dtype
from lsp_server.operations.running.files import runnable_file
from lsp_server.operations.running.inputs import given_inputs, made_up_inputs
from lsp_server.operations.running.observing import blind_spots

_MOST_LEFT_UNQUANTIZED = 10
_NEAR_WORST_DB = 6.0
"""A node this much better than another adds a quarter of its error."""
_SAME_DB = 110.0
"""Outputs this close differ by the last bits alone."""
_NOTABLE_DB = 10.0


def find_drift(
    worker: Worker,
    reference: ModelDocument,
    candidate: ModelDocument,
    inputs: Path | None = None,
    seed: int = 0,
) -> Drift:
    models = reference.require_model(), candidate.require_model()
    before, after = map(interface_of, models)
    ends = _paired(before.outputs, after.outputs)
    if not ends:
        raise OnnxLspError(f"The models share no output: {_sides(before.outputs, after.outputs)}")
    starts = _paired(before.inputs, after.inputs)
    if len(starts) < len(after.inputs):
        raise OnnxLspError(f"The models take different inputs: {_sides(before.inputs, after.inputs)}")
    old_file = runnable_file(worker, reference, "reference")
    new_file = runnable_file(worker, candidate, "candidate")
    feed, label, notes = (
        given_inputs(reference, inputs) if inputs else made_up_inputs(worker, reference, old_file, seed)
    )
    names = {name: starts.get(name, name) for name in feed if starts.get(name, name) in after.accepted}
    old = Side(old_file, {name: feed[name] for name in names} | feed, list(ends))
    new = Side(new_file, {b: _for(after.accepted[b], feed[a]) for a, b in names.items()}, list(ends.values()))
    wanted, found = (
        _outputs(worker, old, "The reference", label),
        _outputs(worker, new, "The candidate", label),
    )
    nodes, stepped, failed = worker.call(replay, old, new, worker.scratch)
    outputs = {a: gap_between(wanted[a], found[b]) for a, b in ends.items()}
    by_node = {a: gap_between(wanted[a], stepped[b]) for a, b in ends.items() if b in stepped}
    culprits = _culprits(nodes, min(gap.sqnr_db for gap in (*outputs.values(), *by_node.values())))
    remarks = [*_remarks(outputs, by_node, wanted, culprits)]
    if not culprits and (
        unseen := [each.error.node for each in nodes if each.is_firm and not each.is_rounding]
    ):
        remarks.append(
            f"The models differ in {listed(list(map(quote, unseen)), 3)}, "
            "but on these inputs that does not reach the outputs."
        )
    if unpaired := [*(before.outputs.keys() - ends.keys()), *(after.outputs.keys() - set(ends.values()))]:
        remarks.append(
            f"Not compared, since only one model gives it: {listed(sorted(map(quote, unpaired)))}."
        )
    if failed:
        remarks.append(f"What follows {listed(failed, 3)} is not compared, since that does not run alone.")
    return Drift(
        label,
        outputs,
        tuple(each.error for each in culprits),
        {each.error.tensor: each.error for each in nodes},
        tuple(dict.fromkeys(_to_leave_alone(*models, _worst(culprits)))),
        (*remarks, *notes, *blind_spots(models[0])),
    )


def _paired(old: Collection[str], new: Collection[str]) -> dict[str, str]:
    """By name, and the rest by position if both sides have as many left."""
    left, right = [name for name in old if name not in new], [name for name in new if name not in old]
    renamed = dict(zip(left, right, strict=True)) if len(left) == len(right) else {}
    return {name: renamed.get(name, name) for name in old if name in new or name in renamed}


def _sides(old: Collection[str], new: Collection[str]) -> str:
    before, after = (listed(list(map(quote, names))) or "none" for names in (old, new))
    return f"the reference has {before}, but the candidate has {after}"


def _for(port: Port, value: Any) -> Any:
    """A converted model may take float16 for float32, or int32 for int64."""
    if not isinstance(value, np.ndarray) or port.type.dtype not in dtypes.FLOATS | dtypes.INTEGERS:
        return value
    is_same_kind = (port.type.dtype in dtypes.FLOATS) == ("float" in value.dtype.name)
    with np.errstate(over="ignore"):
        return (
            value.astype(helper.tensor_dtype_to_np_dtype(port.type.dtype), copy=False)
            if is_same_kind
            else value
        )


def _outputs(worker: Worker, side: Side, role: str, label: str) -> Values:
    try:
        session = LoadedModel(worker, side.path, role, is_optimized=True)
        outputs = session.run(Trial(label, {}, side.feed))
    except ModelError as error:
        cause = str(error).partition("\n")[0]
        raise OnnxLspError(f"{cause}\nThat was on {label}. `onnx-lsp run` shows more of a failure") from error
    session.close()
    return outputs


def _culprits(nodes: list[Replayed], outputs_db: float) -> list[Replayed]:
    """When the outputs nearly agree, only a node that surely differs is named."""
    if outputs_db >= _SAME_DB:
        return []
    found = [each for each in nodes if not each.is_rounding and (each.is_firm or outputs_db < ROUNDING_DB)]
    worst: dict[str, Replayed] = {}
    for each in sorted(found, key=lambda each: each.error.gap.sqnr_db):
        worst.setdefault(each.error.node, each)
    return list(worst.values())


def _worst(culprits: Sequence[Replayed]) -> list[Replayed]:
    """Those whose error is like that of the first. At 0 dB a tensor is ruined, and less is no worse."""
    return [
        each
        for each in culprits[:_MOST_LEFT_UNQUANTIZED]
        if each.error.gap.sqnr_db <= max(culprits[0].error.gap.sqnr_db, 0) + _NEAR_WORST_DB
    ]


def _remarks(
    outputs: dict[str, Gap], by_node: dict[str, Gap], wanted: Values, culprits: Sequence[Replayed]
) -> Iterator[str]:
    if spoilt := [quote(name) for name in outputs if non_finite_in(wanted[name]).nans]:
        yield f"The reference itself gives NaN in {listed(spoilt)}. `onnx-lsp run` shows where that starts."
    for name, stepped in by_node.items():
        low, high = sorted((stepped.sqnr_db, outputs[name].sqnr_db))
        if low < FLOAT16_ROUNDING_DB - _NOTABLE_DB and high > max(low, _NOTABLE_DB) + _NOTABLE_DB:
            state = stepped.fault or f"is at {min(stepped.sqnr_db, _SAME_DB):z.0f} dB"
            yield (
                f"Run node by node, as the nodes were compared, the output {quote(name)} {state}. "
                "For a whole model, onnxruntime's CPU fuses nodes, and computes float16 in float32."
            )
            return
    if not culprits and not spoilt and min(gap.sqnr_db for gap in outputs.values()) < FLOAT16_ROUNDING_DB:
        yield "The outputs differ all the same. A sort, a threshold or a long chain can amplify rounding."


def _to_leave_alone(reference: Model, candidate: Model, culprits: Sequence[Replayed]) -> Iterator[str]:
    """The names that a quantizer's or a converter's list of exceptions takes."""
    if not _narrowings(candidate) - _narrowings(reference):
        return
    for culprit in culprits:
        makers = (reference.main.values[culprit.error.tensor].producer,)
        nodes = [*filter(None, (*makers, *map(reference.find_node, culprit.error.nodes)))]
        # A tensor stays narrow as long as any node beside it does.
        if culprit.is_from_storing:
            nodes += [reader for value in roles.outputs_of(nodes[-1:]) for reader in roles.readers_of(value)]
        for node in nodes:
            yield from [node.name] if node.name else []
            # onnxruntime's dynamic quantizer splits a Gemm before it reads the list.
            if node.is_op("Gemm") and candidate.find_node(f"{node.name}_MatMul_quant"):
                yield f"{node.name}_MatMul"


def _narrowings(model: Model) -> set[int]:
    """The dtypes of under 32 bits that it stores or casts to."""
    used = {node.integer("to") for node in model.nodes() if node.is_op("Cast")}
    used |= {stored_dtype(value.stored) for value in model.values() if value.stored is not None}
    used |= {port.type.dtype for port in interface_of(model).inputs.values()}
    return {
        dtype for dtype in used & (dtypes.FLOATS | dtypes.INTEGERS) if (dtypes.element_bits(dtype) or 0) < 32
    }
