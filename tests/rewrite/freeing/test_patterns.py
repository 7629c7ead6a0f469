"""`edit --shape` on the patterns that exporters and simplifiers leave at a batch of 1."""

import numpy as np
import pytest

from lsp_server.base.errors import OnnxLspError
from tests.rewrite.freeing.judge import assert_rows_agree, batch_axis, freed
from tests.rewrite.oracle import assert_close, feed_for, model_of, outputs_of, rewritten


def net(inputs, body, rank, opset=18, **stored):
    outputs = rank if isinstance(rank, str) else f"float[{', '.join('?' * rank)}] y"
    return model_of(f"net ({inputs}) => ({outputs}) {{ {body} }}", opset, **stored)


def floats(*shape):
    return np.random.default_rng(2).standard_normal(shape).astype(np.float32)


HEADS_MERGED = """
    t = Transpose <perm = [1, 0, 2]> (x)  rows = Reshape (t, flat)  p = Gemm (rows, w)
    split = Reshape (p, heads)  q = Transpose <perm = [1, 0, 2]> (split)
    k = Transpose <perm = [1, 2, 0]> (split)
    raw = MatMul (q, k)  biased = Add (raw, slopes)  weights = Softmax (biased)  mixed = MatMul (weights, q)
    back = Transpose <perm = [1, 0, 2]> (mixed)  steps = Reshape (back, whole)
    y = Transpose <perm = [1, 0, 2]> (steps)"""
DECODER = """
    seq = Shape <start = 1, end = 2> (x)  heads = Concat <axis = 0> (one, seq, rest)  r = Reshape (x, heads)
    q = Transpose <perm = [0, 2, 1, 3]> (r)  present = Concat <axis = 2> (past, q)
    total = Shape <start = 2, end = 3> (present)  stacked = Concat <axis = 0> (two, total, three)
    flat = Reshape <allowzero = 1> (present, stacked)  turned = Transpose <perm = [0, 2, 1]> (flat)
    apart = Concat <axis = 0> (one, two, three, total)  keys = Reshape (turned, apart)
    scores = MatMul (q, keys)  weights = Softmax (scores)  y = MatMul (weights, present)"""
DECODER_SIZES = {"one": [1], "two": [2], "three": [3], "rest": [2, 3]}
PATHS = np.stack(np.broadcast_arrays(0, np.arange(4)), -1).reshape(1, 1, 4, 2)

FREED = {
    "a batch merged with heads and with positions, and a bias for each head": net(
        "float[1, 5, 6] x", HEADS_MERGED, 3,
        flat=[5, 6], heads=[5, 2, 3], whole=[5, 1, 6], w=floats(6, 6), slopes=floats(2, 1, 5),
    ),
    "shared keys and values": net(
        "float[1, 2, 5, 3] x", "u = Unsqueeze (x, two)  e = Expand (u, groups)  y = Reshape (e, heads)", 4,
        two=[2], groups=[1, 2, 2, 5, 3], heads=[1, 4, 5, 3],
    ),
    "a class token": net("float[1, 4, 3] x", "y = Concat <axis = 1> (token, x)", 3, token=(1, 1, 3)),
    "windows, with a mask for each": net(
        "float[1, 4, 4, 3] x",
        """g = Reshape (x, grid)  t = Transpose <perm = [0, 1, 3, 2, 4, 5]> (g)  w = Reshape (t, windows)
        m = Add (w, mask)  s = Softmax <axis = 1> (m)  y = Reshape (s, image)""", 3,
        grid=[1, 2, 2, 2, 2, 3], windows=[4, 4, 3], mask=(4, 4, 1), image=[1, 16, 3],
    ),
    "a constant for each position, behind the batch": net(
        "float[1, 5, 2] x",
        "t = Transpose <perm = [1, 0, 2]> (x)  r = Reshape (t, a)  s = Add (r, c)  y = Reshape (s, b)", 3,
        a=[5, 2], b=[5, 1, 2], c=(5, 2),
    ),
    "a mask looked up by row and position": net("float[1, 4] x", "y = GatherND (x, paths)", 3, paths=PATHS),
    "a mask looked up in its flat form": net(
        "float[1, 4] x", "f = Flatten <axis = 2> (x)  y = Gather (f, at)", 3, at=[[0, 3, -1]]
    ),
    "the best token of each row": net(
        "float[1, 4, 3] x",
        """m = ReduceMax <keepdims = 0> (x, last)  best = ArgMax <axis = 1, keepdims = 0> (m)
        f = Flatten <axis = 2> (x)  y = Gather (f, best)""", 2, last=[-1],
    ),
    "an update in place": net(
        "float[1, 5] x", "s = Slice (x, a, z, b)  u = Unsqueeze (s, b)  y = ScatterND (x, paths, u)", 2,
        a=[0], b=[1], z=[4], paths=PATHS,
    ),
    "a doubled batch that is split again": net(
        "float[1, 3] x", "d = Tile (x, twice)  s = Mul (d, c)  a, b = Split (s, halves)  y = Sub (a, b)", 2,
        twice=[2, 1], c=(2, 1), halves=[1, 1],
    ),
    "a slice up to the batch's size": net("float[1, 3] x", "y = Slice (x, a, b)", 2, a=[0, 0], b=[1, 2]),
    "a Resize to sizes": net("float[1, 2, 3, 3] x", 'y = Resize (x, "", "", to)', 4, to=[1, 2, 6, 6]),
    "a Squeeze of all ones": net("float[1, 3, 1] x", "s = Squeeze (x)  y = Unsqueeze (s, zero)", 2, zero=[0]),
    "the first row": net("float[1, 3] x", "s = Gather (x, zero)  y = Reshape (s, a)", 2, zero=0, a=[1, 3]),
    "a number taken from the shape": net(
        "float[1, 3] x", "s = Shape (x)  n = ReduceProd (s)  c = Cast <to = 1> (n)  y = Div (x, c)", 2
    ),
    "a recurrence whose Transpose became a Reshape, with a stored state": net(
        "float[1, 4, 3] x",
        """t = Reshape (x, steps)  h = GRU <hidden_size = 2, direction = "bidirectional"> (t, w, r, "", "", s)
        y = Reshape (h, rows)""", 3, steps=[4, 1, 3], rows=[1, 4, 4], w=(2, 6, 3), r=(2, 6, 2), s=(2, 1, 2),
    ),
    "branches": net(
        "float[1, 6] x, bool c",
        """y = If (c) <then_branch = a () => (float[1, 2, 3] p) { p = Reshape (x, to) },
        else_branch = b () => (float[1, 2, 3] q) { n = Neg (x)  q = Reshape (n, to) }>""", 3, to=[1, 2, 3],
    ),
    "a loop that carries a state from zeros": net(
        "float[1, 3, 2] x",
        """y, all = Loop (three, "", start) <body = b (int64 i, bool c, float[1, 2] h)
        => (bool d, float[1, 2] next, float[1, 2] seen) { d = Identity (c)  g = Gather <axis = 1> (x, i)
        r = Reshape (g, row)  next = Add (h, r)  seen = Neg (next) }>""", "float[1, 2] y, float[3, 1, 2] all",
        three=3, start=(1, 2), row=[1, 2],
    ),
    "old attributes": net(
        "float[1, 4] x", "u = Unsqueeze <axes = [1]> (x)  s = Softmax <axis = 2> (u)  y = Reshape (s, a)", 2,
        opset=9, a=[1, 4],
    ),
}  # fmt: skip
REFUSED = {
    "Softmax 'y'": net("float[1, 4] x", "r = Reshape (x, a)  y = Softmax <axis = 0> (r)", 3, a=[1, 1, 4]),
    "ReduceMean 'm'": net("float[1, 4] x", "m = ReduceMean (x)  y = Sub (x, m)", 2),
    "CumSum 'y'": net("float[1, 4] x", "y = CumSum (x, zero)", 2, zero=0),
    "MatMul 'y'": net("float[1, 4] x", "t = Transpose (x)  y = MatMul (x, t)", 2),
    "Pad 'y'": net("float[1, 4] x", "y = Pad (x, pads)", 2, pads=[1, 0, 0, 0]),
    "Concat 'y'": net("float[1, 4] x", "y = Concat <axis = 0> (x, x)", 2),
    "Add 'y'": net("float[1, 4] x", "y = Add (x, c)", 2, c=(3, 4)),
    "NonZero 'n'": net("float[1, 4] x", "n = NonZero (x)  y = Cast <to = 1> (n)", 2),
    "DynamicQuantizeLinear 'q' takes one scale": net(
        "float[1, 4] x", "q, s, z = DynamicQuantizeLinear (x)  y = DequantizeLinear (q, s, z)", 2
    ),
    "MaxPool 'p'": net(
        "float[1, 1, 4] x", "p, i = MaxPool <kernel_shape = [2]> (x)  y = Cast <to = 1> (i)", 3
    ),
    "RandomNormal 'r'": net("float[1, 4] x", "r = RandomNormal <shape = [1, 4]> ()  y = Add (x, r)", 2),
    "If 'y' decides": net(
        "float[1, 1] x",
        """c = Cast <to = 9> (x)  y = If (c) <then_branch = a () => (float[1, 1] p) { p = Neg (x) },
        else_branch = b () => (float[1, 1] q) { q = Abs (x) }>""", 2,
    ),
    "Sub 'y'": net("float[2, 4] x", "y = Sub (x, c)", 2, c=(2, 4)),
}  # fmt: skip


@pytest.mark.parametrize("before", FREED.values(), ids=FREED)
def test_each_row_gets_what_it_got_alone(before):
    after = freed(before, x="batch,...")
    assert batch_axis(after.graph.output[0]) is not None
    assert_rows_agree(before, after)


@pytest.mark.parametrize(("cause", "before"), REFUSED.items(), ids=REFUSED)
def test_what_would_mix_the_rows_is_refused_with_its_node(cause, before):
    with pytest.raises(OnnxLspError, match=f"Cannot free 'batch': {cause}"):
        freed(before)


@pytest.mark.parametrize("past", [0, 4])
def test_a_decoder_keeps_its_other_dims_and_takes_an_empty_cache(past):
    outputs = "float[1, 2, seq, 3] y, float[1, 2, total, 3] present"
    before = net("float[1, seq, 6] x, float[1, 2, past, 3] past", DECODER, outputs, **DECODER_SIZES)
    assert_rows_agree(before, freed(before), seq=3, past=past)


def test_an_example_of_several_rows_loses_the_copies_in_its_constants():
    token = np.repeat(floats(1, 1, 4), 2, 0)
    paths = np.stack(np.broadcast_arrays(np.arange(2)[:, None], np.arange(4)), -1)
    body = "r = Reshape (x, a)  c = Concat <axis = 1> (token, r)  y = GatherND (c, paths)"
    before = net("float[2, 12] x", body, 3, a=[2, 3, 4], token=token, paths=paths)
    assert_rows_agree(before, freed(before), example=2)


def test_an_input_that_keeps_its_size_is_shared_by_the_rows():
    before = net("float[1, 3] x, float[1, 2] z", "y = Concat <axis = 1> (x, z)", 2)
    assert_rows_agree(before, freed(before, x="batch,3"))


@pytest.mark.parametrize("size", ["4", "?"])
def test_a_batch_can_be_another_number_or_have_no_name(size):
    before = net("float[1, 6] x, float[1, 6] z", "s = Add (x, z)  y = Reshape (s, a)", 3, a=[1, 2, -1])
    after = freed(before, x=f"{size},6", z=f"{size},6")
    feed = feed_for(after, 4)
    assert_close(outputs_of(after, feed), [(feed["x"] + feed["z"]).reshape(4, 2, 3)])


def test_a_length_is_freed_with_the_batch():
    body = """r = Reshape (x, a)  q = Transpose <perm = [0, 2, 1, 3]> (r)
        k = Transpose <perm = [0, 2, 3, 1]> (r)
        s = MatMul (q, k)  w = Softmax (s)  m = MatMul (w, q)  t = Transpose <perm = [0, 2, 1, 3]> (m)
        y = Reshape (t, b)"""
    after = freed(net("float[1, 5, 6] x", body, 3, a=[1, 5, 2, 3], b=[1, 5, 6]), x="batch,seq,6")
    assert_rows_agree(net("float[1, 7, 6] x", body, 3, a=[1, 7, 2, 3], b=[1, 7, 6]), after)


@pytest.mark.parametrize(
    ("cause", "length", "body", "stored"),
    [
        ("Add 'y' works only when seq is 5", 5, "y = Add (x, c)", {"c": (1, 5, 6)}),
        ("Slice 'y' holds", 5, "y = Slice (x, a, b, c)", {"a": [1], "b": [5], "c": [1]}),
        ("Gather 'y' holds", 5, "y = Gather <axis = 1> (x, a)", {"a": [4]}),
        ("Concat 'y'", 1, "y = Concat <axis = 1> (c, x)", {"c": (1, 3, 6)}),
        ("at size 1, Reshape 'y'", 1, "t = Transpose (x)  y = Reshape (t, a)", {"a": [2, 3, 1, 1]}),
    ],
)
def test_a_length_that_a_node_holds_is_refused(cause, length, body, stored):
    with pytest.raises(OnnxLspError, match="Cannot free 'seq': ") as refusal:
        freed(net(f"float[1, {length}, 6] x", body, 3, **stored), x="1,seq,6")
    assert cause in str(refusal.value)


def test_a_classifier_looks_up_the_label_of_each_row():
    body = """best = ArgMax <axis = 1> (x)  found = ai.onnx.ml.ArrayFeatureExtractor (labels, best)
        y = Reshape (found, flat)"""
    before = net("float[1, 3] x", body, "int64[1] y", labels=[7, 8, 9], flat=[-1])
    before.opset_import.add(domain="ai.onnx.ml", version=1)
    assert_rows_agree(before, freed(before))


def test_a_batch_that_was_only_declared_dynamic_is_freed():
    before = net("float[batch, 2, 3] x", "y = Reshape (x, a)", "float[1, 6] y", a=[1, -1])
    after = freed(before)
    assert batch_axis(after.graph.output[0]) == 0
    assert_rows_agree(before, after)


def test_a_wrong_size_is_mended_before_the_batch_is_freed():
    body, stored = "p = MatMul (x, w)  y = Reshape (p, a)", {"w": (3, 4), "a": [1, 2, 2]}
    after = freed(net("float[1, 5] x", body, 3, **stored), x="batch,3")
    assert_rows_agree(net("float[1, 3] x", body, 3, **stored), after)


def test_a_first_axis_whose_entries_interact_is_freed_as_a_length():
    before = net("float[3, 4] x", "y = Softmax <axis = 0> (x)", 2)
    with pytest.raises(OnnxLspError, match="give it a name such as 'length'"):
        freed(before, x="n,4")
    assert outputs_of(after := freed(before, x="length,4"), feed_for(after, 5))[0].shape == (5, 4)


def test_a_length_is_freed_inside_a_function():
    before = model_of("""net (float[1, 5, 6] x) => (float[1, 5, 2, 3] y) { y = local.heads (x) }
        <domain: "local", opset_import: ["" : 18]> heads (a) => (b) {
          s = Constant <value_ints = [1, 5, 2, 3]> ()  p = Reshape (a, s)  q = Reshape (a, s)  b = Add (p, q)
        }""")
    before.opset_import.add(domain="local", version=1)
    assert outputs_of(after := freed(before, x="1,seq,6"), feed_for(after, 7))[0].shape == (1, 7, 2, 3)
    with pytest.raises(OnnxLspError, match="Inline it first"):
        freed(before)
    assert_rows_agree(before, freed(rewritten(before, "lower", oracle=None).proto))


def test_an_empty_cache_of_fixed_size_stays_empty():
    body = "flat = Reshape <allowzero = 1> (past, a)  r = Reshape (x, b)  y = Concat <axis = 1> (flat, r)"
    before = net("float[1, 2, 1, 3] x, float[1, 2, 0, 3] past", body, 3, a=[2, 0, 3], b=[2, 1, 3])
    assert_rows_agree(before, freed(before))


def test_a_model_that_lists_its_weights_as_inputs_is_freed():
    inputs = "float[1, 6] x, int64[3] a, float[1, 1, 3] token"
    body = "r = Reshape (x, a)  y = Concat <axis = 1> (token, r)"
    before = net(inputs, body, 3, opset=8, a=[1, 2, 3], token=(1, 1, 3))
    before.ir_version = 3
    assert_rows_agree(before, freed(before))


def test_a_fixed_batch_is_refused_at_the_node_that_cannot_be_mended():
    before = net("float[1, 4] x", "r = Reshape (x, a)  y = Softmax <axis = 0> (r)", 3, a=[1, 2, 2])
    with pytest.raises(OnnxLspError, match="Cannot free axis 0 of 'x': Softmax 'y'"):
        freed(before, x="3,4")
