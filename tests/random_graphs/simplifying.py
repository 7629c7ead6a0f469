"""Holds `simplify` to onnxruntime's outputs on random graphs. Run it as a module for a long run."""

import argparse
import copy
import os
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lsp_server.base.errors import FATAL_BUGS_VARIABLE, OnnxLspError
from lsp_server.model.saving import inlined
from lsp_server.operations.rewriting import rewrite
from lsp_server.operators.target import newest_target
from lsp_server.rewrite.editor.names import nested_nodes
from lsp_server.rewrite.passes.simplifying.evaluating import FOLDED_OPERATORS
from tests.random_graphs.changes import change, move_to_opset
from tests.random_graphs.generator import FIRST_OPSET, Trial, trial_of, trials
from tests.random_graphs.judging import Entry
from tests.random_graphs.programs import NUMBERS, program
from tests.random_graphs.runtime import Runtime
from tests.random_graphs.samples import samples
from tests.rewrite.oracle import assert_close, document_for

_RANDOM = ("Random", "Bernoulli", "Multinomial")
_ROUNDING = {"Conv", "ConvTranspose", "Gemm", "MatMul", "Sum", "CumSum", "ReduceSum", "ReduceMean"}
_RARE_NUMBERS = (np.inf, -np.inf, np.nan, 1e-30, 3e38, 70000.0)


@dataclass
class Tally:
    compared: int = 0
    """Runs of a changed graph."""
    applied: Counter = field(default_factory=Counter)
    folded: set = field(default_factory=set)
    """The operators that went from graphs with no inputs."""
    damaged: list = field(default_factory=list)
    refused: list = field(default_factory=list)


def judge(seeds):
    tally = Tally()
    with closing(Runtime()) as runtime:
        for seed in seeds:
            fixed, loose = trials(seed, newest_target().newest_opsets)
            singles = fixed, _measured(loose), _stored(fixed, Random(seed)), _foldable(seed)
            for runs in (*([trial] for trial in singles), program(seed)):
                _judge(tally, seed, runs, runtime)
    return tally


def judge_folding():
    """Folds onnx's own examples of each operator that is computed in advance."""
    tally = Tally()
    with closing(Runtime()) as runtime:
        for op_type in sorted(FOLDED_OPERATORS):
            for seed, sample in enumerate(samples()["", op_type][:12]):
                move_to_opset(draft := copy.deepcopy(sample), 21)
                _judge(tally, seed, [_stored(_trial(draft), Random(seed), is_tame=True)], runtime)
    return tally


def _foldable(seed):
    """One of those examples, changed at random."""
    random = Random(seed)
    draft = copy.deepcopy(random.choice(samples()["", random.choice(sorted(FOLDED_OPERATORS))]))
    move_to_opset(draft, random.randint(FIRST_OPSET, newest_target().newest_opsets[""]))
    for _ in range(random.randrange(3)):
        change(draft, random)
    return _stored(_trial(draft), random)


def _trial(draft):
    draft.outputs = list(filter(None, draft.nodes[-1].output))
    return trial_of(draft, {node.input[0] for node in draft.nodes if node.input}, lambda: False)


def _measured(trial):
    """Also returns the shapes of the outputs, which is what the pass takes from the shape engine."""
    proto = onnx.ModelProto.FromString(trial.proto.SerializeToString())
    for entry in trial.proto.graph.output if any(not each.domain for each in proto.opset_import) else ():
        proto.graph.node.append(helper.make_node("Shape", [entry.name], [f"{entry.name}_shape"]))
        proto.graph.output.add(name=f"{entry.name}_shape")
    return trial._replace(proto=proto)


def _stored(trial, random, is_tame=False):
    """With every input stored, and with awkward numbers in it, so that the whole graph can be folded."""
    proto = onnx.ModelProto.FromString(trial.proto.SerializeToString())
    del proto.graph.input[:]
    numbers = NUMBERS + (_RARE_NUMBERS if random.random() < 0.3 else ())
    numbers = [abs(number) + 0.25 for number in NUMBERS] if is_tame or random.random() < 0.3 else numbers
    for name, array in trial.feed.items():
        with np.errstate(all="ignore"):
            if array.dtype.kind == "f" or (array.dtype.kind in "iu" and random.random() < 0.5):
                array = np.reshape(random.choices(numbers, k=array.size), array.shape).astype(array.dtype)
        proto.graph.initializer.append(numpy_helper.from_array(array, name))
    return Trial(proto, {}, {})


def _judge(tally, seed, runs, runtime):
    before = runs[0].proto
    operators = {node.op_type for node in nested_nodes(before.graph.node)}
    try:
        result = rewrite(document_for(before), ["simplify"])
    except OnnxLspError as error:
        if runtime.run(runs[0]).outputs is not None:
            tally.refused.append(Entry(seed, before, str(error)))
        return
    if any(skip.title == "the rest" for skip in result.reports[0].skipped):
        tally.refused.append(Entry(seed, before, "it does not settle"))
    after = inlined(result.after.model)
    if after == before or any(map(_is_unpredictable, nested_nodes(before.graph.node))):
        return
    for trial in runs:
        if (expected := runtime.run(trial, with_values=True).values) is None:
            continue
        tally.compared += 1
        tally.applied += result.reports[0].applied
        if not before.graph.input:
            tally.folded |= operators - {node.op_type for node in nested_nodes(after.graph.node)}
        actual = runtime.run(trial._replace(proto=after), with_values=True)
        try:
            assert (after.graph.input, after.graph.output) == (before.graph.input, before.graph.output)
            assert actual.values is not None, actual.refusal
            _assert_same(actual.values, expected, has_exact_zeros=operators.isdisjoint(_ROUNDING))
        except AssertionError as error:
            if _joins_misfits(trial, runtime):
                continue
            # Dropout is random in training, and some kernels read memory that they never wrote.
            if repr(runtime.run(trial, with_values=True).values) == repr(expected):
                shapes = [array.shape for array in trial.feed.values()]
                tally.damaged.append(Entry(seed, before, f"at {shapes}: {error}"))
            return


def _is_unpredictable(node):
    """With `saturate` off, onnxruntime's Cast to an ordinary dtype returns memory that it never wrote."""
    is_unwritten = any(each.name == "saturate" and each.i != 1 for each in node.attribute)
    return node.op_type.startswith(_RANDOM) or (is_unwritten and node.op_type.startswith("Cast"))


def _joins_misfits(trial, runtime):
    """Whether a Concat has an empty input that does not fit. onnxruntime then gives unwritten memory."""
    proto = onnx.ModelProto.FromString(trial.proto.SerializeToString())
    del proto.graph.output[:]
    proto.graph.output.extend(
        onnx.ValueInfoProto(name=n) for node in proto.graph.node for n in node.output if n
    )
    values = runtime.run(trial._replace(proto=proto), with_values=True).values or []
    arrays = trial.feed | dict(zip((entry.name for entry in proto.graph.output), values, strict=False))
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in proto.graph.initializer}
    for node in document_for(trial.proto).model.main.nodes if values else ():
        if node.is_op("Concat"):
            shapes = [(stored | arrays)[name].shape for name in node.input_names]
            if len({tuple(np.delete(shape, node.integer("axis"))) for shape in shapes}) > 1:
                return True
    return False


def _assert_same(actual, expected, has_exact_zeros):
    for new, old in zip(actual, expected, strict=True):
        if not isinstance(old, np.ndarray):
            np.testing.assert_equal(new, old)
            continue
        assert_close([new], [old], None if has_exact_zeros or old.dtype == np.float16 else 1e-4)
        if has_exact_zeros and old.dtype.kind == "f":
            zeros = (old == 0) & (new == 0)
            assert np.array_equal(np.signbit(new[zeros]), np.signbit(old[zeros])), "a zero has another sign"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.random_graphs.simplifying", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, help="a folder for the graphs that were damaged or refused")
    arguments = parser.parse_args()
    os.environ[FATAL_BUGS_VARIABLE] = "1"
    tally = judge(range(arguments.first, arguments.first + arguments.count))
    for verdict in ("damaged", "refused"):
        for entry in getattr(tally, verdict):
            print(f"{verdict}: {' '.join(repr(entry).split())[:400]}")
            if arguments.keep:
                arguments.keep.mkdir(parents=True, exist_ok=True)
                onnx.save(entry.proto, arguments.keep / f"{entry.seed}.onnx")
    print(f"Applied: {dict(tally.applied)}\nFolded: {' '.join(sorted(tally.folded))}")
    print(f"Compared: {tally.compared}. Damaged: {len(tally.damaged)}. Refused: {len(tally.refused)}")
    return int(bool(tally.damaged))


if __name__ == "__main__":
    raise SystemExit(main())
