import numpy as np
import pytest

from lsp_server.api import OnnxLspError, TensorSpec, pattern_pass
from lsp_server.operations.rewriting import rewrite
from tests.rewrite.oracle import Outcome, document_for, model_of, rewritten


def pass_of(pattern, replacement):
    def example():
        return pattern, replacement

    return pattern_pass(example)


def net(body, opset=18, outputs="float[n, 4] y", **weights):
    return model_of(f"net (float[n, 4] x) => ({outputs}) {{ {body} }}", opset, **weights)


SUBTRACT = pass_of(lambda op, a, b: op.Add(a, op.Neg(b)), lambda op, a, b: op.Sub(a, b))
DOUBLE_NEGATION = pass_of(lambda op, x: op.Neg(op.Neg(x)), lambda op, x: x)


@pytest.mark.parametrize("operands", ["x, m", "m, x"])
def test_commutative_operators_match_in_both_orders(operands):
    outcome = rewritten(net(f"m = Neg (w)  y = Add ({operands})", w=(4,)), SUBTRACT)
    assert outcome.node("Sub").input_names == ("x", "w")


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ("_MOST_TRIES", "the search for a match stops after 1 tries"),
        ("_MOST_ORDERS", "only 1 orders of the inputs of Add 'y' are tried"),
        ("_MOST_PERMUTED_INPUTS", "more than 1 inputs of Add 'y' match in one order only"),
    ],
)
def test_a_search_that_a_limit_ends_says_so(monkeypatch, limit, reason):
    monkeypatch.setattr(f"lsp_server.rewrite.patterns.structure.{limit}", 1)
    assert rewritten(net("m = Neg (w)  y = Add (m, x)", w=(4,)), SUBTRACT).reasons == reason


def test_other_operators_match_in_one_order():
    add = pass_of(lambda op, a, b: op.Sub(a, op.Neg(b)), lambda op, a, b: op.Add(a, b))
    outcome = rewritten(net("m = Neg (w)  y = Sub (m, x)", w=(4,)), add)
    assert outcome.reasons == "'x', an input of Sub 'y', does not come from Neg"


def test_a_parameter_that_stands_twice_is_one_tensor():
    square = pass_of(lambda op, x: op.Mul(x, x), lambda op, x: op.Pow(x, 2))
    assert rewritten(net("a = Mul (x, x)  y = Mul (a, x)"), square).operators == ["Pow", "Mul"]


BRANCHES = """net (float[n, 4] x, bool flag) => (float[n, 4] y) {
    outer = Neg (x)
    y = If (flag) <
        then_branch = a () => (float[n, 4] p) { m = Neg (outer)  k = Neg (m)  p = Add (x, k) },
        else_branch = b () => (float[n, 4] q) { q = Add (x, outer) }
    >
}"""


def test_a_match_lies_within_one_subgraph():
    outcome = rewritten(BRANCHES, SUBTRACT)
    assert outcome.counts == {"Neg": 2, "If": 1, "Sub": 1, "Add": 1}
    assert "comes from another graph" in outcome.reasons


@pytest.mark.parametrize(
    ("more", "outputs", "reason"),
    [
        ("z = Abs (m)", "float[n, 4] y, float[n, 4] z", "'m' is also read by Abs 'z'"),
        ("", "float[n, 4] y, float[n, 4] m", "'m' is also an output"),
        (
            "z = If (yes) <then_branch = a () => (float[n, 4] p) { p = Abs (m) },"
            " else_branch = b () => (float[n, 4] q) { q = Abs (x) }>",
            "float[n, 4] y, float[n, 4] z",
            "'m' is also read by Abs 'p'",
        ),
    ],
)
def test_an_inner_tensor_that_is_used_outside(more, outputs, reason):
    outcome = rewritten(net(f"m = Neg (x)  y = Add (x, m)  {more}", outputs=outputs, yes=True), SUBTRACT)
    assert "Sub" not in outcome.operators and reason in outcome.reasons


def test_an_inner_tensor_cannot_be_an_input_too():
    assert "both inside" in rewritten(net("m = Neg (x)  y = Add (m, m)"), SUBTRACT).reasons


ADD_ZERO = pass_of(lambda op, x: op.Add(x, 0), lambda op, x: x)


@pytest.mark.parametrize(
    ("constant", "reason"),
    [
        (np.float32(0), ""),
        (np.float32([[0]]), ""),
        (np.float32(1e-9), "'c' is 1e-09, not 0"),
        (np.float32([0] * 4), "'c' has the shape [4], where 0 is expected"),
    ],
)
def test_constants_match_exactly(constant, reason):
    outcome = rewritten(net("a = Add (x, c)  y = Abs (a)", c=constant), ADD_ZERO)
    assert (outcome.reasons, "Add" in outcome.operators) == (reason, bool(reason))


def test_a_constant_that_adds_axes_is_no_scalar():
    model = net("y = Add (x, c)", outputs="float[1, n, 4] y", c=np.float32([[[0]]]))
    assert rewritten(model, ADD_ZERO).operators == ["Add"]


def test_a_default_that_callers_may_override_is_no_constant():
    source = "net (float[4] x, float c) => (float[4] y) { y = Add (x, c) }"
    assert rewritten(model_of(source, c=np.float32(0)), ADD_ZERO).operators == ["Add"]


def test_an_output_keeps_its_name_when_its_nodes_go():
    assert rewritten(net("a = Neg (x)  y = Neg (a)"), DOUBLE_NEGATION).operators == ["Identity"]
    drop_identity = pass_of(lambda op, x: op.Identity(x), lambda op, x: x)
    assert rewritten(net("a = Identity (x)  y = Identity (a)"), drop_identity).operators == ["Identity"]


def test_attributes_left_out_must_be_at_their_default():
    plain = pass_of(lambda op, x: op.Elu(x), lambda op, x: op.Celu(x))
    outcome = rewritten(net("a = Elu <alpha = 1.0> (x)  y = Elu <alpha = 0.5> (a)"), plain)
    assert outcome.operators == ["Celu", "Elu"]
    assert outcome.reasons == "Elu 'y' has alpha=0.5, which the pattern does not mention"


def test_attribute_arithmetic_with_defaults():
    merge = pass_of(
        lambda op, x, a, b: op.LeakyRelu(op.LeakyRelu(x, alpha=a), alpha=b),
        lambda op, x, a, b: op.LeakyRelu(x, alpha=a * b),
    )
    outcome = rewritten(net("a = LeakyRelu <alpha = 0.5> (x)  y = LeakyRelu (a)"), merge)
    assert outcome.node("LeakyRelu").attribute("alpha") == pytest.approx(0.005)


@pytest.mark.parametrize("opset", [11, 13, 18])
def test_one_pass_serves_axes_as_attribute_and_as_input(opset):
    mean = pass_of(
        lambda op, x, axes: op.ReduceMean(x, axes=axes),
        lambda op, x, axes: op.Div(op.ReduceSum(x, axes=axes), x.shape[axes[0]]),
    )
    call = "ReduceMean (x, axes)" if opset >= 18 else "ReduceMean <axes = [1]> (x)"
    assert rewritten(net(f"y = {call}", opset, "float[n, 1] y", axes=[1]), mean).operators == [
        "ReduceSum",
        "Div",
    ]


CONDITIONS = [
    (lambda x, w, perm: perm[0] == 1, None),
    (lambda x, w, perm: perm[-1] > 0, "`perm[-1] > 0` does not hold: perm[-1] is 0"),
    (lambda x, w, perm: perm[5] == 1, "`perm[5]` cannot be computed: tuple index out of range"),
    (lambda x, w, perm: (w.value >= 1) & (w.shape == x.shape[1:]), None),
    (lambda x, w, perm: w.value[1] == 0.1, "does not hold"),
    (lambda x, w, perm: x.dtype == "float16", "x.dtype is float32"),
    (lambda x, w, perm: x.shape[0] == 1, "not known whether the sizes n and 1 are equal"),
    (lambda x, w, perm: x.shape[0] != 1, "not known whether"),
    (lambda x, w, perm: (x.shape[0] == 1) | (x.rank == 2), None),
    (lambda x, w, perm: x.value == 0, "'x' is not a constant"),
]


@pytest.mark.parametrize(("test", "reason"), CONDITIONS)
def test_conditions_must_be_proven(test, reason):
    def pattern(op, x, w, perm):
        op.require(test(x, w, perm))
        return op.Transpose(op.Div(x, w), perm=perm)

    def replacement(op, x, w, perm):
        return op.Transpose(op.Mul(x, 1 / w.value), perm=perm)

    model = net("a = Div (x, w)  y = Transpose <perm = [1, 0]> (a)", outputs="float[4, n] y", w=(4,))
    outcome = rewritten(model, pass_of(pattern, replacement))
    assert ("Mul" in outcome.operators) == (reason is None)
    assert (reason or "") in outcome.reasons


@pytest.mark.parametrize(
    ("left", "right", "matches"),
    [
        (TensorSpec("float32", [None, "k"]), TensorSpec(shape=["k"], constant=True), True),
        (TensorSpec(["float16", "float64"]), TensorSpec(), False),
        (TensorSpec(shape=[None, 5]), TensorSpec(), False),
        (TensorSpec(shape=["k", None]), TensorSpec(shape=["k"]), False),
        (TensorSpec(constant=True), TensorSpec(), False),
    ],
)
def test_specs(left, right, matches):
    negate = pass_of(lambda op, a=left, b=right: op.Sub(a, b), lambda op, a, b: op.Add(a, op.Neg(b)))
    assert ("Add" in rewritten(net("y = Sub (x, w)", w=(4,)), negate).operators) == matches


@pytest.mark.parametrize(("divisor", "matches"), [([1, 2, 4, 8], True), ([1, 2, 0, 8], False)])
def test_unequal_to_a_number_means_every_element(divisor, matches):
    def pattern(op, x, w):
        op.require(w.value != 0, "it has a zero")
        return op.Mul(x, w)

    divide = pass_of(pattern, lambda op, x, w: op.Div(x, op.Reciprocal(w)))
    assert ("Div" in rewritten(net("y = Mul (x, w)", w=np.float32(divisor)), divide).operators) == matches


def test_an_operator_with_several_outputs():
    def pattern(op, x, axis):
        return op.Concat(*op.Split(x, axis=axis, outputs=2), axis=axis)

    rejoin = pass_of(pattern, lambda op, x: x)
    body = "a, b = Split <axis = 1> (x)  c = Concat <axis = 1> ({})  y = Abs (c)"
    assert rewritten(net(body.format("a, b"), 13), rejoin).operators == ["Abs"]
    assert "Split" in rewritten(net(body.format("b, a"), 13), rejoin).operators


SHARE = pass_of(
    lambda op, x, a, b: (op.Mul(x, a), op.Div(x, b)),
    lambda op, x, a, b: op.Split(
        op.Mul(op.Concat(x, x, axis=1), op.Concat(a, op.Reciprocal(b), axis=-1)), axis=1, outputs=2
    ),
)


def test_several_results():
    body = "p = Mul (x, w)  r = Abs (p)  late = Exp (w)  q = Div (x, late)  y = Add (r, q)"
    assert rewritten(net(body, 13, w=(4,)), SHARE).counts["Split"] == 1


def test_results_that_depend_on_each_other_are_not_merged():
    outcome = rewritten(net("p = Mul (x, w)  r = Exp (p)  y = Div (x, r)", 13, w=(4,)), SHARE)
    assert "depends on one of its results" in outcome.reasons


def test_two_merges_do_not_close_a_cycle():
    body = """u = Exp (x)  v = Cosh (x)  p = Mul (u, x)  q = Mul (v, x)
    r = Cosh (p)  s = Cosh (q)  e = Div (u, s)  f = Div (v, r)  y = Add (e, f)"""
    assert rewritten(net(f"x2 = Tanh (x) {body.replace('x)', 'x2)')}", 13), SHARE).counts["Split"] == 1


def test_another_domain_is_imported():
    fast = pass_of(lambda op, x: op.Gelu(x), lambda op, x: op.domain("com.microsoft", 1).Gelu(x))
    assert rewritten(net("y = Gelu (x)", 20), fast).model.opsets == {"": 20, "com.microsoft": 1}


@pytest.mark.parametrize(
    ("replacement", "reason"),
    [
        (lambda op, x: op.Transpose(x), "would turn 'a' from float32[n, 4] into float32[4, n]"),
        (lambda op, x: op.Cast(x, to="int32"), "into int32[n, 4]"),
        (lambda op, x: op.ReduceMax(x, axes=[0]), "into float32[1, 4]"),
        (lambda op, x: op.Add(x, [1, 2, 3]), "its replacement would fail"),
        (lambda op, x: op.Add(x, 1e300), "1e+300 does not fit in float32"),
    ],
)
def test_a_replacement_of_another_type_is_held_back(replacement, reason):
    outcome = rewritten(net("a = Abs (x)  y = Neg (a)"), pass_of(lambda op, x: op.Abs(x), replacement))
    assert outcome.operators == ["Abs", "Neg"] and reason in outcome.reasons


def test_one_wrong_replacement_does_not_hold_back_those_after_it():
    flip = pass_of(
        lambda op, x: op.Sign(op.Abs(x)), lambda op, x: op.Cast(op.Cast(x, to="bool"), to="float32")
    )
    body = (
        "h = Cast <to = 10> (x)  a = Abs (h)  b = Sign (a)  c = Cast <to = 1> (b)  d = Abs (c)  y = Sign (d)"
    )
    assert rewritten(net(body), flip).counts["Sign"] == 1


@pytest.mark.parametrize(
    "replacement",
    [lambda op, a, b: op.Add(b, a), lambda op, a, b: op.Add(op.Add(a, b), op.Add(a, b))],
    ids=["in place", "growing"],
)
def test_loops_are_detected(replacement):
    with pytest.raises(OnnxLspError, match="The pass 'example' loops"):
        rewrite(document_for(net("y = Add (x, x)")), [pass_of(lambda op, a, b: op.Add(a, b), replacement)])


def test_moving_nodes_down_a_long_chain_is_no_loop():
    sink = pass_of(lambda op, x: op.Tanh(op.Neg(x)), lambda op, x: op.Neg(op.Tanh(x)))
    chain = " ".join(f"t{step + 1} = Tanh (t{step})" for step in range(50))
    outcome = rewritten(net(f"m = Neg (x)  t0 = Neg (m)  {chain}  y = Abs (t50)"), sink)
    assert outcome.operators[-3:] == ["Neg", "Neg", "Abs"]


def test_the_map_of_names_follows_chains():
    body = "a = Neg (x)  b = Neg (a)  c = Neg (b)  d = Neg (c)  y = Abs (d)"
    names = Outcome(rewrite(document_for(net(body)), [DOUBLE_NEGATION])).result.tensor_names()
    assert names == {"x": "x", "a": None, "b": "x", "c": None, "d": "x", "y": "y"}
