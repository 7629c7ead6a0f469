import pytest

from lsp_server.base.errors import OnnxLspError
from lsp_server.operations.verifying.comparing import verify
from tests.support.models import document_of


def verified(signature, old, new=None, **settings):
    before, after = (document_of(f"net {signature} {{ {body} }}", **settings) for body in (old, new or old))
    return verify(before, after.model)


def compare(*arguments, **settings):
    return [comparison.inputs for comparison in verified(*arguments, **settings).comparisons]


def branching(condition, then="Tanh", otherwise="Sigmoid"):
    return f"""{condition}  y = If (c) <then_branch = yes () => (float[?] a) {{ a = {then} (x) }},
        else_branch = no () => (float[?] b) {{ b = {otherwise} (x) }}>"""


def number(name, dtype, value):
    return f"{name} = Constant <value = {dtype} {{{value}}}> ()"


CONDITIONS = {
    "a flag": (", bool[1] c", ""),
    "two flags": (", bool p, bool q", "n = Not (q)  c = And (p, n)"),
    "a flag with a default": (", bool c = {1}", ""),
    "a sample rate": (", int64 rate", f"{number('k', 'int64', 16000)}  c = Equal (rate, k)"),
    "a threshold": ("", f"{number('k', 'float', 40)}  m = ReduceMax <keepdims = 0> (x)  c = Greater (m, k)"),
    "a length": ("", f"{number('k', 'int64', 100)}  s = Size (x)  c = Greater (s, k)"),
}


@pytest.mark.parametrize("wrong", ["then", "otherwise"])
@pytest.mark.parametrize("name", CONDITIONS)
def test_both_sides_of_a_branch_that_an_input_decides_are_taken(name, wrong):
    inputs, condition = CONDITIONS[name]
    with pytest.raises(OnnxLspError, match="Refused: at n="):
        compare(
            f"(float[n] x{inputs}) => (float[n] y)",
            branching(condition),
            branching(condition, **{wrong: "Neg"}),
        )


def test_a_changed_node_that_never_ran_is_named():
    signature, condition = "(float[n] x) => (float[n] y)", "m = ReduceMax <keepdims = 0> (x)  c = IsNaN (m)"
    (gap,) = verified(signature, branching(condition), branching(condition, then="Neg")).gaps
    assert gap == "1 changed node never ran or reached no output: Neg 'a' in 'yes'"
    same = branching(condition).replace("b = Sigmoid (x)", "t = Identity (x)  b = Sigmoid (t)")
    assert verified(signature, branching(condition), same).gaps == []


def test_so_is_one_that_only_such_a_branch_reads():
    body = "h = @ (x)  m = ReduceMax <keepdims = 0> (x)  " + branching("c = IsNaN (m)").replace(
        "Tanh (x", "Tanh (h"
    )
    (gap,) = verified("(float[n] x) => (float[n] y)", body.replace("@", "Abs"), body.replace("@", "Neg")).gaps
    assert "Neg 'h'" in gap


def test_a_model_that_blows_up_rounding_is_not_blamed_on_the_pass():
    wild = f"{number('k', 'float', 1e7)}  t = Mul (h, k)  y = Sin (t)"
    same = f"{number('j', 'float', 3)}  u = Div (x, j)  h = Mul (u, j)  {wild}"
    with pytest.raises(OnnxLspError, match=r"Cannot verify: .* the original's own output changes"):
        compare("(float[64] x) => (float[64] y)", f"h = Identity (x)  {wild}", same)


def test_a_model_that_needs_positive_inputs_gets_them():
    body = "l = Log (x)  s = ReduceSum (l)  h = Add (x, s)  y = @ (h)"
    with pytest.raises(OnnxLspError, match="Refused"):
        compare("(float[64] x) => (float[64] y)", body.replace("@", "Tanh"), body.replace("@", "Neg"))


BLANKS = {
    "is all NaN or infinity at n=5, and in 2 other runs": "d = Sub (x, k)  h = Sqrt (d)",
    "is empty in every run": "m = Greater (x, k)  h = Compress (x, m)",
}


@pytest.mark.parametrize("gap", BLANKS)
def test_an_output_without_numbers_verifies_nothing(gap):
    body = f"{number('k', 'float', 100)}  {BLANKS[gap]}  y = @ (h)  z = Abs (x)"
    old, new = body.replace("@", "Tanh"), body.replace("@", "Neg")
    assert verified("(float[n] x) => (float[?] y, float[n] z)", old, new).gaps == [f"the output 'y' {gap}"]
    with pytest.raises(OnnxLspError, match="Cannot verify: the original model gives only NaN"):
        verified("(float[n] x) => (float[?] y)", old, new)


def test_a_length_covers_its_sequence():
    body = f"{number('k', 'int64', 3)}  m = Greater (x_lengths, k)  h = @ (x)  y = Where (m, h, x)"
    with pytest.raises(OnnxLspError, match="Refused"):
        signature = "(float[1, seq] x, int64[1] x_lengths) => (float[1, seq] y)"
        compare(signature, body.replace("@", "Abs"), body.replace("@", "Neg"))


def test_size_1_is_tried():
    old = "k = Constant <value_ints = [1]> ()  y = Squeeze (x, k)"
    with pytest.raises(OnnxLspError, match="at n=1"):
        compare("(float[n, 1, 3] x) => (float[] y)", old, "y = Squeeze (x)")


@pytest.mark.parametrize(
    ("signature", "body", "first"),
    [
        ("float[n, c] x, float[3, 2] w", "y = MatMul (x, w)", "n=2, c=3"),
        ("float[n] x, float[37] z", "s = Shape (x)  y = Reshape (z, s)", "n=37"),
        ("float[n, 1, h, 9] x", "y = SpaceToDepth <blocksize = 9> (x)", "n=2, h=9"),
        ("float[1, 1, h] x, float[1, 1, 300] w", "y = Conv (x, w)", "h=300"),
        ("float[1, h, w] x, float[221, 1] z", "f = Flatten (x)  y = MatMul (f, z)", "h=13, w=17"),
        (
            "float[all, 2] m, float[1, a] x, float[1, b] z",
            "c = Concat <axis = 1> (x, z)  y = MatMul (c, m)",
            "all=12, a=5, b=7",
        ),
    ],
)
def test_the_sizes_that_the_engine_proved_are_used(signature, body, first):
    assert compare(f"({signature}) => (float[] y)", body)[0] == first


def test_two_sizes_that_fit_together_are_compared_and_then_the_smallest():
    signature = "(float[n, a] x, float[n, b] z) => (float[n, ?] y)"
    assert compare(signature, "y = Add (x, z)") == [
        *("n=2, a=5, b=5", "n=3, a=11, b=11"),
        *("n=1, a=5, b=5", "n=1, a=1, b=1"),
    ]


def test_a_dim_that_is_named_as_a_sum():
    signature = '(float[1, past] x, float[1, seq] z, float[1, "past + seq"] m) => (float[1, ?] y)'
    assert compare(signature, "c = Concat <axis = 1> (x, z)  y = Add (c, m)")[0] == "past=5, seq=7"


def test_a_dim_that_is_named_as_the_wrong_sum():
    signature = '(float[1, seq] z, float[1, past] x, float[1, "past + 1"] m) => (float[1, ?] y)'
    assert len(compare(signature, "c = Concat <axis = 1> (x, z)  y = Add (c, m)")) >= 2


def test_a_decoder_runs_with_a_cache_even_if_its_graph_does_not_show_the_total():
    signature = "(float[n, seq] x, float[n, total_len] m, float[n, past_len] z) => (float[n, seq] y)"
    assert compare(signature, "y = Neg (x)")[0] == "n=2, seq=5, total_len=14, past_len=9"


def test_sizes_that_cannot_be_guessed_can_be_given():
    signature, body = (
        "(float[n] x) => (float[?] y)",
        "r = RandomUniform <shape = [37], low = 1.0, high = 2.0> ()",
    )
    body += " k = Cast <to = 9> (r)  z = Compress (r, k)  s = Shape (x)  y = Reshape (z, s)"
    with pytest.raises(OnnxLspError, match="--dim NAME=N"):
        compare(signature, body)
    assert compare(signature, body, dims={"n": 37}) == ["n=37"]


def test_random_operators_draw_the_same_numbers():
    signature = "(float[4] x) => (float[4] y)"
    sizes = compare(signature, "y = RandomNormalLike (x)", "t = Neg (x)  y = RandomNormalLike (t)")
    assert sizes == ["the model's fixed sizes"]


@pytest.mark.parametrize(
    ("output", "old", "new", "message"),
    [
        (
            "float[n]",
            "y = Identity (x)",
            "k = Constant <value_float = 1.001> ()  y = Mul (x, k)",
            "differs by up to",
        ),
        ("float[n]", "y = Abs (x)", "t = Neg (x)  u = Min (x, t)  y = Sqrt (u)", "by NaN or infinity"),
        ("float[?]", "y = Abs (x)", "y = Concat <axis = 0> (x, x)", "and was float32"),
        ("bool[n]", "y = Equal (x, x)", "y = Less (x, x)", "differs in"),
        ("seq(float[n])", "y = SequenceConstruct (x)", "y = SequenceConstruct (x, x)", "number of items"),
    ],
)
def test_differences_are_refused(output, old, new, message):
    with pytest.raises(OnnxLspError, match=message):
        compare(f"(float[n] x) => ({output} y)", old, new)


def test_bfloat16_outputs_are_compared_as_floats():
    signature, narrowing = "(float[n] x) => (bfloat16[n] y)", "y = Cast <to = 16> (t)"
    assert compare(signature, f"t = Log (x)  {narrowing}")
    plain, scaled = "t = Identity (x)", "k = Constant <value_float = {}> ()  t = Mul (x, k)"
    assert compare(signature, f"{plain}  {narrowing}", f"{scaled.format(1.01)}  {narrowing}")
    with pytest.raises(OnnxLspError, match="differs by up to"):
        compare(signature, f"{plain}  {narrowing}", f"{scaled.format(1.5)}  {narrowing}")
