"""The fix of `baked-size`. What it frees must give each sample what the old model gave it alone."""

import numpy as np
import pytest
from onnx import numpy_helper

from lsp_server.model.saving import inlined
from lsp_server.operations.fixing import fix_all
from lsp_server.rewrite.freeing import planning
from tests.rewrite.oracle import document_for, feed_for, model_of, outputs_of
from tests.support.models import document_of

ATTENTION = """
    q = Reshape <allowzero = 1> (x, heads)  k = Reshape <allowzero = 1> (x, heads)  v = Reshape (x, heads)
    qt = Transpose <perm = [0, 2, 1, 3]> (q)  kt = Transpose <perm = [0, 2, 1, 3]> (k)
    vt = Transpose <perm = [0, 2, 1, 3]> (v)
    flat = Reshape (kt, stacked)  turned = Transpose <perm = [0, 2, 1]> (flat)  keys = Reshape (turned, apart)
    scores = MatMul (qt, keys)  weights = Softmax (scores)  mixed = MatMul (weights, vt)
    back = Transpose <perm = [0, 2, 1, 3]> (mixed)  y = Reshape (back, whole)"""
TARGETS = {"heads": [1, -1, 3, 4], "stacked": [-1, 5, 4], "apart": [1, 3, 4, 5], "whole": [1, 5, 12]}
TIME_FIRST = "t = Transpose <perm = [1, 0, 2]> (x)  rows = Reshape (t, a)"


def net(y, body, x="n, 5, 12", **stored):
    return model_of(f"net (float[{x}] x) => (float[{y}] y) {{ {body} }}", **stored)


FREED = {
    "attention": net("n, 5, 12", ATTENTION, **TARGETS),
    "attention with the example's output": net("1, 5, 12", ATTENTION, **TARGETS),
    "a batch that is merged behind the time": net(
        "n, 5, 12",
        f"{TIME_FIRST}  steps = Reshape (rows, b)  y = Transpose <perm = [1, 0, 2]> (steps)",
        a=[5, 12], b=[5, 1, 12],
    ),
    "a -1 that a later node refuses": net(
        "n, 2", "flat = Reshape (x, a)  y = MatMul (flat, w)", a=[1, -1], w=(60, 2)
    ),
    "a -1 that no node refuses, beside a fixed target": net(
        "n, 60", "p = Reshape (x, a)  q = Reshape (x, b)  y = Add (p, q)", a=[1, -1], b=[1, 60]
    ),
    "a Reshape that was a Transpose": net(
        "n, 5, 12", f"{TIME_FIRST}  y = Reshape (rows, b)", a=[5, 12], b=[1, 5, 12]
    ),
    "a later node that bakes it too": net(
        "?, ?", "p = Reshape (x, a)  y = Concat <axis = 1> (p, w)", a=[1, 60], w=(1, 2)
    ),
}  # fmt: skip
LEFT = {
    "a softmax over the samples": net("?, ?", "p = Reshape (x, a)  y = Softmax <axis = 0> (p)", a=[1, 60]),
    "a sum over the samples": net("?, ?", "p = Reshape (x, a)  y = ReduceSum (p, b)", a=[1, 60], b=[0]),
    "each sample against every other": net(
        "?, ?, ?", "p = Reshape (x, a)  q = Reshape (x, b)  y = Add (p, q)", a=[1, 1, 60], b=[1, 60]
    ),
    "a later Reshape that splits the batch's elements": net(
        "?, ?", "p = Reshape (x, a)  t = Transpose (p)  y = Reshape (t, b)", a=[1, 60], b=[-1, 7]
    ),
    "an output that declares the batch on an axis without room": net("?, n", "y = Reshape (x, a)", a=[1, 60]),
}  # fmt: skip


@pytest.mark.parametrize("before", FREED.values(), ids=FREED)
def test_each_sample_gets_what_it_got_alone(before):
    fixed = fix_all(document_for(before), unsafe=True)
    assert fixed.applied.keys() - {"unused-initializer"} == {"baked-size"}
    assert not fixed.document.findings
    feed = feed_for(before, 3)
    alone = np.concatenate([outputs_of(before, {"x": sample[None]})[0] for sample in feed["x"]])
    np.testing.assert_allclose(outputs_of(inlined(fixed.document.model), feed)[0], alone, 1e-4, 1e-4)


@pytest.mark.parametrize("before", LEFT.values(), ids=LEFT)
def test_what_is_not_proved_keeps_its_warning(before):
    fixed = fix_all(document_for(before), unsafe=True)
    assert "baked-size" in {finding.rule for finding in fixed.document.findings}
    assert fixed.document.model.proto == before


def test_what_is_proved_is_safe_unless_it_had_to_guess_what_a_node_was():
    assert fix_all(document_for(FREED["attention"]), unsafe=False).applied == {"baked-size": 1}
    fixed = fix_all(document_for(FREED["a Reshape that was a Transpose"]), unsafe=False)
    assert (fixed.applied, fixed.unsafe_left) == ({}, 1)


def test_an_output_gets_the_batch_on_the_axis_that_it_declares():
    before = net("?, batch, 60", "y = Reshape (x, a)", x="batch, 5, 12", a=[1, 1, 60])
    after = inlined(fix_all(document_for(before), unsafe=True).document.model)
    assert outputs_of(after, feed_for(before, 3))[0].shape == (1, 3, 60)


@pytest.mark.parametrize(
    ("source", "target", "freed", "safe"),
    [
        ("n, 2, 3", [1, 1, 6], [-1, 1, 6], True),
        ("1, n, 6", [1, 1, 6], [1, -1, 6], True),
        ("1, n, 6", [1, 8, 2, 3], [1, -1, 2, 3], True),
        ("n, 4, 3", [4, 3], [-1, 3], True),
        ("2, n, 3", [0, 15], [2, -1], True),
        ("n, m, 6", [1, 8, 2, 3], [0, 0, 2, 3], True),
        ("n, m, 6", [8, 6], [-1, 6], True),
        ("n, 6, h, w", [1, 6, 49], [0, 6, -1], True),
        ("2, h, w", [2, 3, 4, 1], [2, 0, 0, 1], False),
        ("2, n, 3", [5, 2, 3], None, False),
        ("n, 5", [3, 10], None, False),
    ],
)
def test_the_axis_that_was_dynamic_is_freed(source, target, freed, safe):
    rank, sizes = ", ".join("?" * len(target)), str(target)[1:-1]
    document = document_of(f"""net (float[{source}] x) => (float[{rank}] y)
        <int64[{len(target)}] shape = {{{sizes}}}> {{ y = Reshape (x, shape) }}""")
    assert bool(fix_all(document, unsafe=False).applied) == safe
    after = fix_all(document, unsafe=True).document.model
    assert numpy_helper.to_array(after.find_value("shape").stored).tolist() == (freed or target)


def test_one_dim_is_freed_while_another_stays_baked():
    body = "p = Reshape (x, a)  q = Concat <axis = 2> (z, w)  y = Add (p, q)"
    source = f"net (float[n, 5, m] x, float[1, m, 1] z) => (float[n, 5, 4, ?] y) {{ {body} }}"
    fixed = fix_all(document_for(model_of(source, a=[1, 5, 4, 1], w=(1, 4, 1))), unsafe=True)
    assert numpy_helper.to_array(fixed.document.model.find_value("a").stored).tolist() == [0, 5, 4, 1]
    assert fixed.document.inference.conditions == {"m": ["m is 4"]}


def test_a_chain_of_any_length_takes_one_walk_for_each_dim(monkeypatch):
    walks, infer = [], planning.infer
    monkeypatch.setattr(planning, "infer", lambda *args, **more: walks.append(1) or infer(*args, **more))
    layers = " ".join(f"r{i} = Reshape (h{i}, shape)  h{i + 1} = Add (r{i}, h0)" for i in range(30))
    text = f"net (float[n, m, 3] h0) => (float[n, m, 3] h30) <int64[3] shape = {{1, 1, 3}}> {{ {layers} }}"
    after = fix_all(document_of(text), unsafe=True).document
    assert (after.findings, len(walks)) == ((), 2)


def test_the_shapes_recorded_for_the_example_follow():
    text = """net (float[n, 2, 3] x) => (float[1, 6] y) <int64[2] shape = {1, 6}, float[1, 6] h>
        { h = Reshape (x, shape)  y = Neg (h) }"""
    fixed = fix_all(document_of(text), unsafe=False)
    assert fixed.applied == {"baked-size": 1}
    assert fixed.document.listing.text.content.count("float[n, 6]") == 2
