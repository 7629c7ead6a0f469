"""A short run of the random graphs. `python -m tests.random_graphs` makes a long one."""

from lsp_server.operators.target import newest_target
from lsp_server.rewrite.passes.simplifying.evaluating import FOLDED_OPERATORS
from tests.random_graphs import simplifying
from tests.random_graphs.generator import FIRST_OPSET, trials
from tests.random_graphs.judging import judge


def test_what_onnxruntime_refuses_gets_a_finding_and_what_it_runs_gets_no_error():
    tally = judge(range(700))
    assert min(tally.working, len(tally.refused)) > 250
    assert (tally.false_errors, tally.wrong_shapes) == ([], [])
    assert len(tally.missed) < 0.05 * len(tally.refused), tally.missed
    assert len(tally.warned) < 0.05 * tally.working, tally.warned


def test_simplify_keeps_the_outputs():
    tally = simplifying.judge(range(120))
    assert (tally.damaged, tally.refused) == ([], [])
    assert tally.compared > 500


def test_each_operator_that_simplify_folds_gives_what_onnxruntime_gives():
    tally = simplifying.judge_folding()
    assert (tally.damaged, tally.refused, FOLDED_OPERATORS - tally.folded) == ([], [], set())


def test_a_seed_always_gives_the_same_graph_and_the_seeds_cover_the_opsets():
    newest = newest_target().newest_opsets
    first, second = ([trials(seed, newest)[0].proto for seed in range(200)] for _ in range(2))
    assert first == second
    opsets = {entry.version for proto in first for entry in proto.opset_import if not entry.domain}
    assert opsets >= set(range(FIRST_OPSET, newest[""] + 1))
