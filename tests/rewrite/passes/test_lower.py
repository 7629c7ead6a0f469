import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from lsp_server.base.errors import UsageError
from lsp_server.operations.rewriting import rewrite
from lsp_server.rewrite.passes.lowering.recipes import RECIPES
from tests.rewrite.oracle import (
    Outcome,
    assert_close,
    document_for,
    model_of,
    outputs_of,
    reference_outputs,
    rewritten,
)
from tests.support.operator_cases import operator_cases

# Each call with the first opset that has it. `c` has one number for each channel, and `w` for each column.
CALLS = {
    "Relu (x)": 7,
    "LeakyRelu <alpha = 1.5> (x)": 7,
    "PRelu (x, w)": 7,
    "Elu <alpha = 0.5> (x)": 7,
    "Selu (x)": 7,
    "Celu <alpha = 2.0> (x)": 12,
    "HardSigmoid (x)": 7,
    "HardSwish (x)": 14,
    "ThresholdedRelu (x)": 10,
    "Shrink <bias = 0.25> (x)": 9,
    "Softplus (x)": 7,
    "Softsign (x)": 7,
    "Mish (x)": 18,
    "Swish <alpha = 1.5> (x)": 24,
    "Gelu (x)": 20,
    'Gelu <approximate = "tanh"> (x)': 20,
    "Softmax (x)": 7,
    "Softmax <axis = 2> (x)": 7,
    "LogSoftmax (x)": 7,
    "Sum (x, x, x)": 7,
    "Mean (x, x, x)": 7,
    "LayerNormalization (x, w, w)": 17,
    "LayerNormalization <axis = 3, epsilon = 0.5> (x, w)": 17,
    "RMSNormalization (x, w)": 23,
    "BatchNormalization (x, c, c, c, c)": 7,
    "InstanceNormalization (x, c, c)": 7,
    "GroupNormalization <num_groups = 2> (x, c, c)": 21,
    "LpNormalization <p = 1> (x)": 9,
    "LpNormalization <axis = 1> (x)": 9,
    "MeanVarianceNormalization (x)": 9,
    "LRN <size = 3, alpha = 0.1> (x)": 7,
}


MANUAL = (Path(__file__).parents[3] / "docs" / "passes.md").read_text(encoding="utf-8")


def documented(heading):
    """The words in the manual's table whose first column has this heading."""
    return set(re.findall(r"\w+", MANUAL.partition(f"| {heading} |")[2].partition("\n\n")[0]))


def test_the_manual_lists_every_recipe():
    assert RECIPES.keys() <= documented("Composite")


def calling(call, opset, dtype="float"):
    source = f"net ({dtype}[n, 4, 3, 6] x) => ({dtype}[n, 4, 3, 6] y) {{ y = {call} }}"
    return model_of(source, opset, c=(4,), w=(6,))


@pytest.mark.parametrize("call", CALLS)
def test_recipes_at_every_opset_where_something_changes(call):
    for opset in sorted({max(CALLS[call], opset) for opset in (8, 10, 11, 13, 18, 24)}):
        outcome = rewritten(calling(call, opset), "lower")
        assert set(outcome.operators) <= documented("Primitive"), outcome.reasons


@pytest.mark.parametrize(
    "call", [call for call in CALLS if call.startswith(("Softmax", "Layer", "RMS", "Relu"))]
)
@pytest.mark.parametrize("dtype", ["float16", "double"])
def test_other_floats(call, dtype):
    assert RECIPES.keys().isdisjoint(rewritten(calling(call, 23, dtype), "lower").operators)


def test_opset_7_lowers_what_it_can():
    assert "Softmax" not in rewritten(calling("Softmax (x)", 7), "lower").operators
    assert "--opset 8" in rewritten(calling("Relu (x)", 7), "lower").reasons


@pytest.mark.parametrize("name", ["L1", "L2", "LogSum", "LogSumExp", "SumSquare"])
@pytest.mark.parametrize(
    ("opset", "arguments"), [(11, "axes = [1]> (p)"), (13, "axes = [1]> (p)"), (18, "> (p, axes)")]
)
def test_reductions(name, opset, arguments):
    call = f"Reduce{name} <keepdims = 0{', ' if opset < 18 else ''}{arguments}"
    source = f"net (double[n, 4] x) => (double[n] y) {{ a = Abs (x)  p = Mul (a, big)  y = {call} }}"
    outcome = rewritten(model_of(source, opset, axes=[1], big=1000.0), "lower")
    assert RECIPES.keys().isdisjoint(outcome.operators)


@pytest.mark.parametrize("call", ["Softplus (x)", "Elu (x)", "Mish (x)", "Softmax (x)", "LogSoftmax (x)"])
def test_large_inputs_do_not_overflow(call):
    before = model_of(f"net (float[4] x) => (float[4] y) {{ y = {call} }}")
    feed = {"x": np.array([-500, -90, 90, 500], np.float32)}
    assert_close(outputs_of(rewritten(before, "lower").proto, feed), outputs_of(before, feed))


def test_float16_statistics_are_taken_in_float32():
    source = "net (float16[1, 2] x) => (float16[1, 2] y) { y = LayerNormalization (x, w) }"
    outcome = rewritten(model_of(source, w=(2,)), "lower")
    assert np.abs(outputs_of(outcome.proto, {"x": np.array([[-900, 900]], np.float16)})[0]).min() >= 1


def test_all_outputs_of_layer_normalization():
    source = """net (float[n, 6] x) => (float[n, 6] y, float[n, 1] inverse) {
        y, "", inverse = LayerNormalization (x, w)
    }"""
    assert "Reciprocal" in rewritten(model_of(source, w=(6,)), "lower").operators


def test_batch_normalization_in_training_mode():
    source = """net (float[n, 4, 3] x) => (float[n, 4, 3] y, float[4] mean, float[4] variance) {
        y, mean, variance = BatchNormalization <training_mode = 1> (x, a, b, c, d)
    }"""
    weights = dict.fromkeys("abcd", (4,))
    assert (
        "BatchNormalization"
        not in rewritten(model_of(source, **weights), "lower", oracle=reference_outputs).operators
    )


def test_attention_is_lowered_until_nothing_composite_is_left():
    source = """net (float[2, 4, n, 8] q, float[2, 2, n, 8] k) => (float[2, 4, n, 8] y) {
        y = Attention <is_causal = 1> (q, k, k)
    }"""
    outcome = rewritten(source, "lower", at=23)
    assert {"Attention", "Softmax", "CastLike"}.isdisjoint(outcome.operators)
    assert outcome.result.reports[0].applied["Softmax"] == 1


FUNCTIONS = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
net (float[n, 3] x, bool flag) => (float[n, 3] y, float[n, 3] z) {
    t = local.Leak <slope = 0.5> (x)
    u = local.Leak (t)
    y = local.Branch <slope = 0.3> (u, flag)
    z = local.Bound (x)
}
<domain: "local", opset_import: ["" : 18]>
Leak <slope: float = 0.25> (x) => (y) { t = Neg (x) y = LeakyRelu <alpha: float = @slope> (t) }
<domain: "local", opset_import: ["" : 18, "local" : 1]>
Branch <slope> (u, flag) => (y) {
    y = If (flag) <
        then_branch = a () => (float[?, ?] x) { x = local.Leak <slope: float = @slope> (u) },
        else_branch = b () => (float[?, ?] t) { t = Softmax (u) }
    >
}
<domain: "local", opset_import: ["" : 18]>
Bound (x, low) => (y) { y = Clip (x, low) }
"""


def test_local_functions_with_references_defaults_and_omitted_inputs():
    outcome = rewritten(FUNCTIONS, "lower")
    assert not outcome.proto.functions
    assert set(outcome.operators) == {
        *("Neg", "Max", "Min", "Mul", "Add", "If", "Identity"),
        *("ReduceMax", "Sub", "Exp", "ReduceSum", "Div"),
    }


def test_the_body_of_a_kept_function_is_lowered_where_that_is_safe():
    outcome = rewritten(FUNCTIONS, "lower", keep=["Leak", "Branch", "Bound"])
    assert {"LeakyRelu", "Clip", "Exp"} <= set(outcome.operators)
    assert "the caller of its function sets its attributes" in outcome.reasons
    assert "leave out 'low'" in outcome.reasons


def test_a_recursive_function_is_skipped():
    source = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    net (float[3] x) => (float[3] y) { y = local.Again (x) }
    <domain: "local", opset_import: ["local" : 1]> Again (x) => (y) { y = local.Again (x) }"""
    assert "calls itself" in Outcome(rewrite(document_for(source), ["lower"])).reasons


def test_a_function_that_a_built_in_operator_hides_is_not_inlined():
    source = """<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
    net (float[n, 3] x) => (float[n, 3] y) { y = com.microsoft.Gelu (x) }
    <domain: "com.microsoft", opset_import: ["" : 18]> Gelu (a) => (b) { b = Neg (a) }"""
    before = model_of(source)
    outcome, feed = Outcome(rewrite(document_for(before), ["lower"])), {"x": np.ones((2, 3), np.float32)}
    assert_close(outputs_of(outcome.proto, feed), outputs_of(before, feed))
    assert outcome.model.main.nodes[0].op_type == "Gelu"


@pytest.mark.parametrize("sizes", ["n, 3, h, w", "1, 3, 4, 5"])
def test_a_body_that_breaks_at_size_1_is_used_only_on_request(sizes):
    source = f"""net (float[{sizes[0]}, 2, 3] theta, float[{sizes}] x) => (float[?, ?, ?, 2] y) {{
        size = Shape (x)  y = AffineGrid <align_corners = 1> (theta, size)
    }}"""
    outcome = rewritten(source, "lower", at=20)
    assert outcome.operators == ["Shape", "AffineGrid"] and "`--only` can ask" in outcome.reasons
    if sizes[0] == "n":
        asked = rewritten(source, "lower", at=20, only=["AffineGrid"], oracle=None)
        assert "AffineGrid" not in asked.operators


CHAIN = """net (float[n, 3] x) => (float[n, 3] y) {
    [first] a = Relu (x)
    [second] b = Softmax (a)
    [third] y = Relu (b)
}"""


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({"keep": ["Relu"]}, ["first", "third"]),
        ({"only": ["Relu"]}, ["second"]),
        ({"first_node": "second"}, ["first"]),
        ({"first_node": "b", "last_node": "1"}, ["first", "third"]),
    ],
)
def test_selection(options, left):
    outcome = rewritten(CHAIN, "lower", **options)
    assert [node.name for node in outcome.model.nodes() if node.op_type in RECIPES] == left
    assert len(outcome.result.reports[0].skipped) == len(left)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["relu"]}, "Did you mean 'Relu'"),
        ({"first_node": "secnd"}, "Did you mean 'second'"),
        ({"first_node": "third", "last_node": "first"}, "comes after"),
    ],
)
def test_a_selection_that_makes_no_sense(options, message):
    with pytest.raises(UsageError, match=message):
        rewrite(document_for(CHAIN), ["lower"], **options)


@pytest.mark.parametrize("call", ["Softmax <axis = 0.5> (x)", "PRelu (x)", "LRN (x)", "Relu (nothing)"])
def test_a_malformed_node_is_skipped(call):
    outcome = Outcome(rewrite(document_for(calling(call, 18)), ["lower"]))
    assert len(outcome.operators) == 1 and outcome.reasons


def test_a_name_that_is_not_utf8_is_not_respelled():
    data = model_of("net (float[3] x) => (float[3] y) { odd = Neg (x)  y = Relu (odd) }").SerializeToString()
    proto = onnx.ModelProto.FromString(data.replace(b"odd", b"od\xff"))
    assert "not UTF-8" in Outcome(rewrite(document_for(proto), ["lower"])).reasons


def test_new_nodes_keep_the_scope_and_source_of_the_old():
    proto = model_of('net (float[3] x) => (float[3] y) { ["/head/act/Softsign"] y = Softsign (x) }')
    proto.graph.node[0].metadata_props.add(key="namespace", value="head")
    nodes = rewritten(proto, "lower").proto.graph.node
    assert [node.name for node in nodes] == ["/head/act/Abs", "/head/act/Add", "/head/act/Div"]
    assert all(node.metadata_props[0].value == "head" for node in nodes)


def test_a_sample_of_the_operator_tests_of_onnx():
    """The first case of each composite operator that onnxruntime runs."""
    lowered = set()
    for case in operator_cases():
        node, (inputs, _) = case.model.graph.node[0], case.data_sets[0]
        is_plain = len(case.model.graph.node) == 1 and all(isinstance(each, np.ndarray) for each in inputs)
        if not is_plain or node.op_type in lowered:
            continue
        if (
            not onnx.defs.has(node.op_type)
            or not onnx.defs.get_schema(node.op_type).has_context_dependent_function
        ):
            continue
        feed = {entry.name: array for entry, array in zip(case.model.graph.input, inputs, strict=True)}
        try:
            expected = outputs_of(case.model, feed)
        except Exception:  # noqa: BLE001
            continue
        outcome = Outcome(rewrite(document_for(case.model), ["lower"]))
        if node.op_type not in outcome.operators:
            assert_close(outputs_of(outcome.proto, feed), expected, 1e-3)
            # Without axes, a Squeeze also takes away a batch of 1. It may only make a scalar of a size.
            for each in outcome.model.nodes():
                if each.is_op("Squeeze") and not (each.input(1) or each.attribute("axes")):
                    assert str(outcome.result.after.inference.type_of(each.inputs[0])) == "int64[1]"
            lowered.add(node.op_type)
    assert {"Attention", "RotaryEmbedding", "NegativeLogLikelihoodLoss", "CenterCropPad"} <= lowered
