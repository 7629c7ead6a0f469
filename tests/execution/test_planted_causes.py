"""One cause is planted in each model, and `drift` must name it first."""

import copy

import numpy as np
import pytest
from onnx import numpy_helper

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import open_document
from lsp_server.operations.running.drifting import find_drift
from tests.execution import planting
from tests.execution.planting import (
    blocked,
    dynamic_int8,
    float16,
    integer_operators,
    optimized,
    static_int8,
    untouched,
)
from tests.support.models import proto_of, save_model

SEEDS = range(3)


@pytest.fixture(params=["same names", "renamed"])
def drift(request, worker, tmp_path):
    def compare(reference, candidate, feed):
        if request.param == "renamed":
            candidate = planting.renamed(candidate, np.random.default_rng(0))
        paths = save_model(tmp_path / "old.onnx", reference), save_model(tmp_path / "new.onnx", candidate)
        np.savez(tmp_path / "feed.npz", **feed)
        return find_drift(worker, *(open_document(path, Settings()) for path in paths), tmp_path / "feed.npz")

    return compare


@pytest.mark.parametrize(
    "tool", [untouched, optimized, blocked, dynamic_int8, static_int8, integer_operators, float16]
)
@pytest.mark.parametrize("fault", [planting.wrong_weight, planting.wrong_attribute])
def test_a_wrong_weight_or_attribute_comes_first(drift, tmp_path, fault, tool):
    for seed in SEEDS:
        reference, feed = planting.network(seed)
        cause = fault(candidate := copy.deepcopy(reference), np.random.default_rng(seed))
        first, *others = drift(reference, tool(candidate, feed, tmp_path), feed).culprits
        assert cause == first.node, seed
        assert not others or tool not in (untouched, optimized, blocked, float16), seed


def test_a_fused_node_is_named_with_the_value_that_explains_its_error(drift, tmp_path):
    text = """net (float[4, 2] x) => (float[4, 2] y) <float[2, 2] w = {1, 0.5, -1, 0.25}> {
        h = Gemm (x, w)  y = HardSigmoid (h) }"""
    feed = {"x": np.random.default_rng(0).standard_normal((4, 2), np.float32)}

    def first(*change):
        candidate = optimized(proto_of(text.replace(*change)), feed, tmp_path)
        culprit = drift(proto_of(text), candidate, feed).culprits[0]
        return culprit.node, culprit.nodes, culprit.cause

    assert first("HardSigmoid", "HardSigmoid <beta = 0.4>") == (
        "y",
        ("h", "y"),
        "as if beta were 0.4, not 0.5",
    )
    # Twice the alpha would give the same values.
    assert first("1, 0.5, -1, 0.25", "2, 1, -2, 0.5") == ("h", ("h", "y"), None)


def test_a_change_that_reaches_no_output_is_noted_but_not_blamed(drift):
    text = "net (float[2] x) => (float[2] y) <float w = {2}> { h = Mul (x, w)  y = Sign (h) }"
    found = drift(proto_of(text), proto_of(text.replace("{2}", "{3}")), {"x": np.ones(2, np.float32)})
    assert found.culprits == () and found.notes[0].startswith("The models differ in 'h', but")


def test_a_wrong_scale_comes_first(drift, tmp_path):
    for seed in SEEDS:
        reference, feed = planting.network(seed)
        cause = planting.wrong_scale(
            candidate := static_int8(reference, feed, tmp_path), np.random.default_rng(seed)
        )
        assert drift(reference, candidate, feed).culprits[0].node == cause, seed


@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_ruined_projection_is_not_taken_for_its_twin(drift, tmp_path, place):
    reference, feed = planting.network(2)
    weight = (candidate := copy.deepcopy(reference)).graph.initializer[place]
    weight.raw_data = np.negative(np.frombuffer(weight.raw_data, np.float32)).tobytes()
    found = drift(reference, optimized(candidate, feed, tmp_path), feed)
    assert [each.node for each in found.culprits] == [f"matmul{place}"]


def test_padded_channels_of_the_blocked_layout_are_no_fault(drift, tmp_path):
    reference = proto_of("""net (float[1, 16, 4, 4] x) => (float[1, 3, 4, 4] y) {
        h = Conv (x, w)  s = Shape (h)  r = Reshape (h, s)  y = LeakyRelu <alpha = 0.1> (r) }""")
    reference.graph.initializer.append(numpy_helper.from_array(np.ones((3, 16, 1, 1), np.float32), "w"))
    (candidate := copy.deepcopy(reference)).graph.node[-1].attribute[0].f = 0.5
    feed = {"x": -np.ones((1, 16, 4, 4), np.float32)}
    (culprit,) = drift(reference, blocked(candidate, feed, tmp_path), feed).culprits
    assert "y" in culprit.nodes and not culprit.gap.fault


def test_an_overflow_comes_first(drift, tmp_path):
    for seed in SEEDS:
        reference, feed = planting.network(seed)
        causes = planting.overflowing(reference, np.random.default_rng(seed))
        first = drift(reference, float16(reference, feed, tmp_path), feed).culprits[0]
        assert first.node in causes and "infinite" in first.gap.fault, seed


@pytest.mark.parametrize("tool", [untouched, optimized, blocked, float16])
def test_an_unchanged_model_is_never_blamed(drift, tmp_path, tool):
    for seed in SEEDS:
        reference, feed = planting.network(seed)
        found = drift(reference, tool(reference, feed, tmp_path), feed)
        assert found.culprits == found.unquantized == found.notes == (), seed
        assert len(found.added) > 3 and all(each.gap.sqnr_db > 55 for each in found.added.values()), seed


@pytest.mark.parametrize(("second", "names"), [(1.01, ("a",)), (1.08, ("a", "b"))])
def test_the_list_leaves_out_nodes_that_add_far_less_than_the_worst(drift, second, names):
    text = """net (float[2] x) => (float[2] y) <float u = {%s}, float v = {%s}, int8 narrow = {1}> {
        [a] h = Mul (x, u)  [b] y = Mul (h, v) }"""
    reference, candidate = proto_of((text % (1, 1)).replace("int8", "int32")), proto_of(text % (1.1, second))
    found = drift(reference, candidate, {"x": np.ones(2, np.float32)})
    assert len(found.culprits) == 2 and found.unquantized == names


@pytest.mark.parametrize("tool", [dynamic_int8, static_int8])
def test_the_list_works_in_the_quantizer(drift, tmp_path, tool):
    reference, feed = planting.network(2)
    before = drift(reference, tool(reference, feed, tmp_path), feed)
    after = drift(reference, tool(reference, feed, tmp_path, nodes_to_exclude=list(before.unquantized)), feed)
    assert before.culprits[0].node not in [each.node for each in after.culprits]
    assert min(after.outputs.values()).sqnr_db > min(before.outputs.values()).sqnr_db
