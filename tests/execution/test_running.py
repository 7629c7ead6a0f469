import math

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import PrintOptions, Settings
from lsp_server.document.model_document import document_of_model, open_document
from lsp_server.execution.gaps import gap_between
from lsp_server.model.values.printing import Excerpt
from lsp_server.operations.running.observing import run_model
from tests.support.models import document_of, proto_of

LOWEST = "-3.4028234e38"


@pytest.fixture
def run(worker, tmp_path):
    def run(text, opset=18, **feed):
        np.savez(tmp_path / "feed.npz", **feed)
        return run_model(worker, document_of(f"net {text}", opset), tmp_path / "feed.npz" if feed else None)

    return run


def floats(*numbers):
    return np.array(numbers, np.float32)


def printed(result, name):
    return result.tensors[name].values.print(PrintOptions())


def test_an_edited_model_runs_as_edited_before_it_is_saved(worker, tmp_path):
    text = "net () => (float y) <float w = {4}> { y = Neg (w) }"
    onnx.save(proto_of(text), tmp_path / "net.onnx")
    saved = open_document(tmp_path / "net.onnx", Settings()).model
    edited = document_of_model(saved.with_proto(proto_of(text.replace("Neg", "Sqrt"))), Settings())
    assert printed(run_model(worker, edited), "y") == "2."


def test_strings_of_bytes_do_not_run_into_each_other(run):
    result = run("(string[2] s) => (string[2] y) { y = StringConcat (s, s) }", 20, s=np.array([b"ab", b"c"]))
    assert result.tensors["y"].values.shown.tolist() == ["abab", "cc"]


def test_every_tensor_has_its_values_and_statistics(run):
    result = run("(float[n] x) => (float[n] y) { h = Neg (x)  y = Relu (h) }", x=floats(1, -2, -4))
    assert [printed(result, name) for name in "xhy"] == ["[ 1., -2., -4.]", "[-1.,  2.,  4.]", "[0., 2., 4.]"]
    assert result.tensors["y"].statistics.finite[:3] == (0, 4, 2) and result.notes == ()


def test_an_excerpt_prints_like_the_whole_array_and_never_more():
    array = np.arange(6000).reshape(20, 300)
    excerpt = Excerpt.of(array, PrintOptions())
    assert excerpt.shown.size == 36 and excerpt.print(PrintOptions(profile="full")).endswith("5998, 5999]]")
    assert excerpt.print(PrintOptions(edgeitems=1)) == "[[   0,  ...,  299],\n ...,\n [5700,  ..., 5999]]"


@pytest.mark.parametrize(
    ("body", "start"),
    [
        ("h = Sqrt (x)  y = Add (h, x)", "h"),
        ("a = Abs (x)  h = Log (a)  y = Mul (h, x)", "h"),
        ("a = Mul (x, big)  h = Exp (a)  y = Neg (h)", "h"),
        # Masks do no harm, until a whole row is masked.
        ("a = Abs (x)  m = Log (a)  y = Softmax (m)", None),
        ("y = Where (some, x, never)", None),
        ("m = Where (some, x, never)  s = Softmax (m)  n = Neg (s)  h = Sqrt (n)  y = Add (h, m)", "h"),
        ("m = Add (x, never)  h = Softmax (m)  y = Neg (h)", "h"),
        ("r = Sqrt (x)  bad = IsNaN (r)  y = Where (bad, x, r)", None),
    ],
)
def test_only_a_harmful_nan_or_infinity_is_traced(run, body, start):
    constants = "<float big = {1000}, float never = {-inf}, bool[3] some = {1, 0, 1}>"
    origin = run(
        f"(float[3] x) => (float[3] y) {constants} {{ {body} }}", x=floats(-1, 0, 2)
    ).first_non_finite
    assert (origin and origin.tensor) == start


def test_the_origin_shows_what_the_node_was_given(run):
    text = "(float[2] x) => (float[2] y) { y = Log (x) }"
    assert run(text, x=floats(-1, 2)).first_non_finite.message.endswith("from 'x' (-1 to 2)")
    assert "the input 'x' (which holds 1 NaN)" in run(text, x=floats(math.nan, 2)).first_non_finite.message


def test_an_overflow_that_the_cpu_hides_is_noted(run):
    body = "h = Cast <to = 10> (x)  s = Mul (h, h)  d = Div (s, h)  y = Cast <to = 1> (d)"
    result = run(f"(float[1] x) => (float[1] y) {{ {body} }}", x=floats(1000))
    assert result.first_non_finite is None and printed(result, "y") == "[1000.]"
    assert result.notes[0].startswith("Mul 's' makes 1 Inf")


def test_masks_are_not_beyond_float16(run):
    constants = f"<float[2] mask = {{0, {LOWEST}}}>"
    text = (
        f"(float[2] x) => (float[2] y) {constants} {{ s = Mul (x, x)  m = Add (x, mask)  y = Softmax (m) }}"
    )
    assert run(text, x=floats(1, 300)).beyond_float16 == (("s", "s", 90000),)


def test_a_failure_names_the_node_with_its_real_inputs(run):
    text = "(float[n] x, int64[2] s) => (float[?, ?] y) { h = Neg (x)  y = Reshape (h, s) }"
    result = run(text, x=floats(1, 2, 3), s=np.array([2, 2]))
    assert result.failure.message.startswith(
        "Reshape 'y' fails on 'h' float32[3] and 's' int64[2] = [2, 2]: "
    )
    assert ".h:" not in result.failure.message and list(result.tensors) == ["x", "s", "h"]


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"pixel": floats(1, 2)}, "has no input 'pixel'. Did you mean 'pixels'?"),
        ({"pixels": np.ones((1, 2))}, "takes float32, but this array is float64"),
        ({"pixels": floats(1, 2)}, "the batch axis is missing"),
        ({"pixels": np.array([None])}, "Python objects"),
    ],
)
def test_a_wrong_feed_gets_the_usual_message(run, feed, message):
    with pytest.raises(OnnxLspError) as refusal:
        run("(float[n, 2] pixels) => (float[n, 2] y) { y = Neg (pixels) }", **feed)
    assert message in str(refusal.value)


def test_sizes_that_are_proved_to_fail_are_not_run(run):
    result = run(
        "(float[n] a, float[n] b) => (float[n] y) { y = Add (a, b) }", a=floats(1, 2), b=floats(1, 2, 3)
    )
    assert result.failure.node == "y" and "Dim 'n' is 2 in 'a' but 3 in 'b'" in result.failure.message
    assert not result.tensors


def test_an_array_in_the_other_byte_order(run):
    assert (
        printed(run("(float[1] x) => (float[1] y) { y = Neg (x) }", x=np.array([2], ">f4")), "y") == "[-2.]"
    )


def test_made_up_inputs_are_labelled_seeded_and_in_range(run):
    table = "<float[5] table = {1, 2, 3, 4, 5}>"
    body = "e = Gather (table, ids)  y = Mul (e, mask)"
    first, second = (run(f"(int64[n] ids, float[n] mask) => (float[n] y) {table} {{ {body} }}") for _ in "12")
    assert first.inputs.startswith("made-up inputs (n=") and "made up" in first.notes[0]
    assert printed(first, "y") == printed(second, "y") and first.tensors["mask"].statistics.zeros == 0


def test_made_up_ids_cover_their_table(run):
    result = run(
        "(int32[1, n] ids) => (float[1, n] y) <float[5] t = {1, 2, 3, 4, 5}> { y = Gather (t, ids) }"
    )
    assert result.tensors["ids"].statistics.finite[:2] == (0, 4)


@pytest.mark.parametrize(
    ("body", "middle"),
    [
        ("h = SequenceConstruct (x, x)  y = SequenceAt (h, i)", "sequence of 2 items"),
        ("h = Cast <to = 16> (x)  y = Cast <to = 1> (h)", "bfloat16[2]"),
        ("h = Cast <to = 8> (x)  y = Cast <to = 1> (h)", "string[2]"),
        ("h = QuantizeLinear <output_dtype = 22> (x, one)  y = DequantizeLinear (h, one)", "int4[2]"),
        ("h = Optional (x)  y = OptionalGetElement (h)", "float32[2]"),
    ],
)
def test_values_that_are_not_plain_arrays(run, body, middle):
    text = f"(float[2] x) => (float[2] z) <int64 i = {{0}}, float one = {{1}}> {{ {body}  z = Neg (y) }}"
    result = run(text, 21, x=floats(1, 2))
    assert (result.tensors["h"].type, printed(result, "y"), result.notes) == (middle, "[1., 2.]", ())


def test_a_classifier_shows_its_probabilities(worker):
    text = """<ir_version: 10, opset_import: ["" : 18, "ai.onnx.ml" : 1]>
        net () => (seq(map(int64, float)) y) <float[1, 2] p = {0.25, 0.75}> {
        y = ai.onnx.ml.ZipMap <classlabels_int64s = [0, 1]> (p) }"""
    assert printed(run_model(worker, document_of(text)), "y") == "[[0.2500, 0.7500]]"


def test_a_broken_graph_gets_the_reason_why_it_does_not_load(run):
    failure = run("(float[2] x) => (float[2] y) { y = Add (x, gone) }", x=floats(1, 2)).failure
    assert "does not load" in failure.message and "'gone'" in failure.message


def test_what_cannot_be_seen_is_said(run, worker):
    text = """(float[2] x, bool c) => (float[2] y) { r = RandomNormalLike (x)
        y = If (c) <then_branch = t () => (float[2] a) { a = Neg (r) },
                    else_branch = e () => (float[2] b) { b = Abs (x) }> }"""
    subgraphs, random = run(text, x=floats(1, 2), c=np.array(True)).notes
    assert "If 'y'" in subgraphs and "RandomNormalLike 'r'" in random
    with pytest.raises(OnnxLspError, match="'a' is inside a subgraph of If 'y'"):
        run_model(worker, document_of(f"net {text}"), tensors=["a"])


def test_functions_external_data_and_a_test_data_folder(worker, tmp_path):
    model = proto_of("""<ir_version: 10, opset_import: ["" : 18, "own" : 1]>
        net (float[512] x) => (float[512] y) { h = own.twice (x, w)  y = Neg (h) }
        <domain: "own", opset_import: ["" : 18]> twice (a, b) => (c) { s = Add (a, b)  c = Add (s, b) }""")
    model.graph.initializer.append(numpy_helper.from_array(np.full(512, 3, np.float32), "w"))
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True)
    (data := tmp_path / "test_data_set_0").mkdir()
    for name, number in (("input_0.pb", 1), ("output_0.pb", -7)):
        onnx.save_tensor(numpy_helper.from_array(np.full(512, number, np.float32)), data / name)
    result = run_model(worker, open_document(tmp_path / "net.onnx", Settings()), tmp_path, expect=data)
    assert result.tensors["h"].statistics.finite.mean == 7 and result.expected == (
        ("y", (0, math.inf, None)),
    )


def test_gaps():
    assert gap_between(floats(3, 4), floats(3, 4.5))[:2] == (0.5, 20)
    assert gap_between(floats(1, float(LOWEST), -math.inf), floats(1, -65504, -65504)).max_abs == 0
    assert gap_between(floats(1, 2), floats(1, math.nan)).fault == "has 1 new NaN or infinite value"
    assert gap_between(floats(1, 2), floats(1)).fault == "is float32[1], not float32[2]"
