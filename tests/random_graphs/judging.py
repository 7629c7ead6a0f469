"""Compares what the checker says of random graphs with what onnxruntime does."""

from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import onnx

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import document_of_model
from lsp_server.model.dtypes import SCHEMA_SPELLINGS
from lsp_server.model.index import Model
from lsp_server.rules.runner import rules_of
from lsp_server.shapes import TensorType, evaluate
from tests.random_graphs.generator import trials
from tests.random_graphs.runtime import Runtime

# The graphs leave the types of their outputs open, and housekeeping says nothing of a failure.
BESIDE_THE_POINT = {"missing-type", "internal-error", *(rule.page.name for rule in rules_of("usage"))}


class Entry(NamedTuple):
    seed: int
    proto: onnx.ModelProto
    remark: str

    def __repr__(self):
        operators = " ".join(node.op_type for node in self.proto.graph.node)
        return f"seed {self.seed}, {operators}: {self.remark}"


@dataclass
class Tally:
    working: int = 0
    refused: list[Entry] = field(default_factory=list)
    missed: list[Entry] = field(default_factory=list)
    """Refused, with neither an error nor a warning."""
    false_errors: list[Entry] = field(default_factory=list)
    wrong_shapes: list[Entry] = field(default_factory=list)
    warned: list[Entry] = field(default_factory=list)
    """Working, with a warning. That is right where a graph breaks the specification."""


def judge(seeds, target="onnxruntime"):
    tally, settings = Tally(), Settings(target=target)
    newest_opsets = document_of_model(Model(onnx.ModelProto()), settings).inference.target.newest_opsets
    with closing(Runtime()) as runtime:
        for seed in seeds:
            fixed, loose = trials(seed, newest_opsets)
            _judge(tally, seed, fixed, loose, runtime.run, settings)
    return tally


def _judge(tally, seed, fixed, loose, run, settings):
    outcome, document = run(fixed), document_of_model(Model(fixed.proto), settings)
    if outcome.refusal is not None:
        tally.refused.append(entry := Entry(seed, fixed.proto, outcome.refusal))
        if not _messages(document, "error", "warning"):
            tally.missed.append(entry)
    if outcome.outputs is None:
        return
    tally.working += 1
    warnings = _messages(document, "warning")
    tally.warned += [Entry(seed, fixed.proto, message) for message in warnings[:1]]
    forms = [(fixed, outcome, document), (loose, run(loose), document_of_model(Model(loose.proto), settings))]
    for trial, outcome, document in forms:
        if outcome.outputs is not None:
            tally.false_errors += [
                Entry(seed, trial.proto, text) for text in _messages(document, "error")[:1]
            ]
        # Symbolic shapes describe the sizes that the specification allows, unlike a pool that gets a warning.
        if outcome.outputs is not None and (trial is fixed or not warnings):
            tally.wrong_shapes += [
                Entry(seed, trial.proto, text) for text in _wrong(trial, outcome, document)
            ]


def _messages(document, *severities):
    return [
        f.message for f in document.findings if f.severity in severities and f.rule not in BESIDE_THE_POINT
    ]


def _wrong(trial, outcome, document):
    for name, (spelling, shape) in outcome.outputs.items():
        kind = document.inference.type_of(document.model.main.values[name])
        if isinstance(kind, TensorType) and not _describes(kind, spelling, shape, trial.sizes):
            yield f"{name} is inferred as {kind}, but runs as {spelling} {shape}"


def _describes(kind, spelling, shape, sizes):
    if kind.dtype and SCHEMA_SPELLINGS[kind.dtype] not in spelling:
        return False
    return kind.shape is None or (
        len(kind.shape) == len(shape)
        and all(evaluate(dim, sizes) in (None, size) for dim, size in zip(kind.shape, shape, strict=True))
    )
