import pytest

from lsp_server.base.errors import OnnxLspError
from lsp_server.operations.verifying.comparing import verify
from tests.support.models import document_of


def compare(signature, old, new=None, **settings):
    before, after = (document_of(f"net {signature} {{ {body} }}", **settings) for body in (old, new or old))
    return [comparison.sizes for comparison in verify(before, after.model)]


def test_sizes_are_tried_until_they_fit_together():
    signature = "(float[n, a] x, float[n, b] z) => (float[n, ?] y)"
    assert compare(signature, "y = Add (x, z)") == ["n=2, a=7, b=7", "n=3, a=12, b=12"]


def test_a_dim_that_is_named_as_a_sum():
    signature = '(float[1, past] x, float[1, seq] z, float[1, "past + seq"] m) => (float[1, ?] y)'
    assert (
        compare(signature, "c = Concat <axis = 1> (x, z)  y = Add (c, m)")[0]
        == "past=5, seq=7, past + seq=12"
    )


def test_sizes_that_cannot_be_guessed_can_be_given():
    signature, body = "(float[n] x, float[37] z) => (float[?] y)", "s = Shape (x)  y = Reshape (z, s)"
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
