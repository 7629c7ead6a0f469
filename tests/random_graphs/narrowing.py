"""Holds `float16` to onnxruntime on random graphs. Run it as a module for a long run."""

import argparse
import copy
import os
from contextlib import closing
from dataclasses import dataclass, field

import onnxruntime

from lsp_server.base.diagnostics import Severity
from lsp_server.base.errors import FATAL_BUGS_VARIABLE, OnnxLspError
from lsp_server.model.saving import inlined
from lsp_server.operations.rewriting import rewrite
from lsp_server.operations.verifying.differences import Mismatch, difference
from lsp_server.operators.target import newest_target
from lsp_server.rewrite.editor.names import nested_nodes
from tests.random_graphs.generator import trial_of, trials
from tests.random_graphs.judging import Entry
from tests.random_graphs.programs import program
from tests.random_graphs.runtime import Runtime
from tests.random_graphs.samples import samples
from tests.rewrite.oracle import document_for


@dataclass
class Tally:
    compared: int = 0
    broken: list = field(default_factory=list)
    """Refused, with a new finding, or no longer running."""
    far: list = field(default_factory=list)
    """Rounding may tip a comparison or cancel a sum, so a few of these are no fault."""


def random_trials(seeds):
    for seed in seeds:
        yield seed, trials(seed, newest_target().newest_opsets)[0]
        yield seed, program(seed)[0]


def operator_trials(count):
    """The first examples of each operator."""
    for drafts in samples().values():
        for seed, draft in enumerate(map(copy.deepcopy, drafts[:count])):
            draft.opsets = {
                domain: min(opset, newest_target().newest_opsets.get(domain, opset))
                for domain, opset in draft.opsets.items()
            }
            draft.outputs = list(filter(None, draft.nodes[-1].output))
            fed = {node.input[0] for node in draft.nodes if node.input}
            yield seed, trial_of(draft, fed, lambda: False)


def judge(seeded_trials):
    tally = Tally()
    with closing(Runtime()) as runtime:
        for seed, trial in seeded_trials:
            if (expected := runtime.run(trial, with_values=True).values) is not None:
                _judge(tally, seed, trial, expected, runtime)
    return tally


def _judge(tally, seed, trial, expected, runtime):
    before = trial.proto
    try:
        result = rewrite(document_for(before), ["float16"])
    except OnnxLspError as error:
        tally.broken.append(Entry(seed, before, str(error)))
        return
    if (after := inlined(result.after.model)) == before:
        return
    tally.compared += 1
    actual = runtime.run(trial._replace(proto=after), with_values=True)
    if actual.values is None:
        tally.broken.append(Entry(seed, before, str(actual.refusal)))
    elif (refusal := _optimizer_refusal(after)) and not _optimizer_refusal(before):
        tally.broken.append(Entry(seed, before, refusal))
    elif (after.graph.input, after.graph.output) != (before.graph.input, before.graph.output):
        tally.broken.append(Entry(seed, before, "the interface changed"))
    elif new := _complaints(result.after) - _complaints(result.before):
        tally.broken.append(Entry(seed, before, f"new findings: {new}"))
    elif not any(node.op_type.startswith(("Random", "Dropout")) for node in nested_nodes(before.graph.node)):
        try:
            difference(expected, actual.values, 2e-2)
        except Mismatch as mismatch:
            tally.far.append(Entry(seed, before, str(mismatch)))


def _optimizer_refusal(proto):
    """Fusions that meet a Cast are what most often stops a converted model from loading."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        onnxruntime.InferenceSession(proto.SerializeToString(), options, enable_fallback=0)
    except Exception as error:  # noqa: BLE001
        return str(error)
    return None


def _complaints(document):
    findings = document.with_weights_scanned().findings
    return {each.rule for each in findings if each.severity in (Severity.ERROR, Severity.WARNING)}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.random_graphs.narrowing", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2_000)
    parser.add_argument("--examples", type=int, default=5, help="how many of each operator")
    arguments = parser.parse_args()
    os.environ[FATAL_BUGS_VARIABLE] = "1"
    seeds = range(arguments.first, arguments.first + arguments.count)
    tally = judge([*operator_trials(arguments.examples), *random_trials(seeds)])
    for verdict in ("broken", "far"):
        for entry in getattr(tally, verdict):
            print(f"{verdict}: {' '.join(repr(entry).split())[:600]}")
    print(f"Compared: {tally.compared}. Broken: {len(tally.broken)}. Far: {len(tally.far)}")
    return int(bool(tally.broken))


if __name__ == "__main__":
    raise SystemExit(main())
