"""A model against what onnxruntime's quantizers make of it."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import open_document
from lsp_server.operations.diff import as_json, as_text, compare, values
from tests.support.models import proto_of, save_model

NET = """net (float[1, 2, 4, 4] x) => (float[1, 8] y) {
  [conv] c = Conv <pads = [1, 1, 1, 1]> (x, kernel, shift)
  [relu] r = Relu (c)
  [flat] f = Flatten (r)
  [fc] g = Gemm <transB = 1> (f, wide, bias)
  [left] a = MatMul (g, first)
  [right] b = MatMul (g, second)
  [both] s = Add (a, b)
  [act] y = LeakyRelu <alpha = 0.1> (s)
}"""
WITH_VENDOR = '<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>'
SHAPES = {
    "kernel": (2, 2, 3, 3),
    "shift": (2,),
    "wide": (8, 32),
    "bias": (8,),
    "first": (8, 8),
    "second": (8, 8),
}


def net(text=NET, **factors):
    proto, generator = proto_of(text), np.random.default_rng(0)
    for name, shape in SHAPES.items():
        array = generator.normal(size=shape).astype(np.float32) * np.float32(factors.get(name, 1))
        proto.graph.initializer.append(numpy_helper.from_array(array, name))
    return proto


class Feeds(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = iter([{"x": np.random.default_rng(1).normal(size=(1, 2, 4, 4)).astype(np.float32)}])

    def get_next(self):
        return next(self.feeds, None)


CONVERTERS = {
    "qdq": lambda *paths: quantization.quantize_static(*paths, Feeds(), per_channel=True),
    "operators": lambda *paths: quantization.quantize_static(
        *paths, Feeds(), quantization.QuantFormat.QOperator, activation_type=quantization.QuantType.QUInt8
    ),
    "dynamic": quantization.quantize_dynamic,
    "float16": lambda old, new: onnx.save(convert_float_to_float16(onnx.load(old), keep_io_types=True), new),
}


@pytest.fixture
def opened(tmp_path):
    def open_as(proto, scheme=None):
        path = save_model(tmp_path / f"{len(list(tmp_path.iterdir()))}.onnx", proto)
        if scheme:
            CONVERTERS[scheme](path, path := path.with_suffix(f".{scheme}.onnx"))
        return open_document(path, Settings())

    return open_as


def real(comparison):
    changes = (each for each in comparison.changes if each.section in ("nodes", "weights"))
    return [f"{each.kind} {each.subject}: {each.detail}" for each in changes if not each.precision]


@pytest.mark.parametrize("scheme", CONVERTERS)
def test_converting_changes_only_precision_and_each_weight_has_its_error(opened, scheme):
    sides = opened(net()), opened(net(), scheme)
    for comparison in (compare(*sides), compare(*sides[::-1])):
        assert real(comparison) == []
        errors = {
            each.subject.split("_")[0]: each.distance.relative for each in comparison.changes if each.distance
        }
        assert errors.keys() >= {"kernel", "wide", "first", "second"}
        assert all(0 < error < 0.02 for error in errors.values())
        assert "besides precision" in as_text(comparison).splitlines()[-1]
    assert compare(sides[1], sides[1]).changes == ()


@pytest.mark.parametrize("scheme", CONVERTERS)
def test_real_changes_stand_out_among_the_rounding(opened, scheme):
    edited = net(NET.replace("0.1", "0.3"), second=1.2)
    node, weight = real(compare(opened(net()), opened(edited, scheme)))
    assert node.startswith("changed act") and node.endswith("alpha: 0.1 → 0.3")
    assert weight.startswith("changed second") and "further than rounding explains" in weight


@pytest.mark.parametrize("scheme", CONVERTERS)
def test_a_lost_activation_is_not_taken_for_one_that_the_range_replaces(opened, scheme):
    edited = net(NET.replace("[relu] r = Relu (c)", "").replace("Flatten (r)", "Flatten (c)"))
    assert real(compare(opened(net()), opened(edited, scheme))) == ["removed relu: reads 'c'"]


def test_a_quantized_lstm_has_its_weights_transposed(opened):
    proto = proto_of("""net (float[3, 1, 5] x) => (float[3, 2, 1, 2] y)
        { y = LSTM <hidden_size = 2, direction = "bidirectional"> (x, w, r) }""")
    arrays = (np.random.default_rng(0).normal(size=(2, 8, size)).astype(np.float32) for size in (5, 2))
    proto.graph.initializer.extend(map(numpy_helper.from_array, arrays, "wr"))
    comparison = compare(opened(proto), opened(proto, "dynamic"))
    assert real(comparison) == []
    assert [each.distance.relative < 0.02 for each in comparison.changes if each.distance] == [True, True]


@pytest.mark.parametrize(("between", "kind"), [("Transpose", "changed"), ("Abs", "unknown")])
def test_a_table_s_scale_is_found_past_rearrangements_or_said_to_be_missing(opened, between, kind):
    head, body = "net (int64[2] x) => (float[2] y)", f"g = Gather (w, x) t = {between} (g)"
    old = proto_of(f"{head} <float[2] w = {{3, 4}}> {{ {body} y = Neg (t) }}")
    head += " <int8[2] w = {6, 8}, float s = {0.5}>"
    new = proto_of(f"{head} {{ {body} d = DequantizeLinear (t, s) y = Neg (d) }}")
    weight = compare(opened(old), opened(new)).changes[-1]
    assert (weight.kind, bool(weight.precision)) == (kind, kind == "changed")


def test_two_ways_of_quantizing_differ_only_in_precision(opened):
    assert real(compare(opened(net(), "qdq"), opened(net(), "operators"))) == []


def with_edit(document, name, edit, reader=None):
    """With `reader`, only the last node of that operator gets the edited initializer."""
    proto = onnx.load(document.path)
    [found] = (each for each in proto.graph.initializer if each.name == name)
    array = numpy_helper.to_array(found)
    edited = numpy_helper.from_array(np.asarray(edit(array), array.dtype), "planted" if reader else name)
    if reader:
        *_, node = (each for each in proto.graph.node if each.op_type == reader and name in each.input)
        node.input[list(node.input).index(name)] = "planted"
    (proto.graph.initializer.add() if reader else found).CopyFrom(edited)
    return proto


SLIGHTLY = {"scale": lambda scale: scale * 1.002, "zero_point": lambda point: point ^ 1}


@pytest.mark.parametrize("parameter", SLIGHTLY)
@pytest.mark.parametrize("scheme", ["qdq", "operators", "dynamic"])
def test_the_least_change_to_a_weight_s_scaling_is_a_real_one(opened, scheme, parameter):
    old = opened(net(), scheme)
    [change] = compare(old, opened(with_edit(old, f"first_{parameter}", SLIGHTLY[parameter]))).changes
    assert (change.subject, change.precision) == ("first_quantized", None)
    assert change.detail.startswith("only its scale or zero point differs")


@pytest.mark.parametrize("parameter", SLIGHTLY)
@pytest.mark.parametrize("scheme", ["qdq", "operators"])
def test_another_scaling_of_an_activation_is_a_real_change(opened, scheme, parameter):
    old = opened(net(), scheme)
    [change] = compare(old, opened(with_edit(old, f"a_{parameter}", SLIGHTLY[parameter]))).changes
    assert not change.precision
    assert change.detail.startswith(parameter.replace("_", " ")) and "; range: [" in change.detail


@pytest.mark.parametrize("parameter", SLIGHTLY)
@pytest.mark.parametrize(("scheme", "reader"), [("qdq", "DequantizeLinear"), ("operators", "QLinearAdd")])
def test_reading_integers_otherwise_than_they_were_written_is_a_real_change(
    opened, scheme, reader, parameter
):
    sound = opened(net(), scheme)
    faulty = opened(with_edit(sound, f"a_{parameter}", SLIGHTLY[parameter], reader))
    for other in (opened(net()), sound):
        [change], [mended] = real(compare(other, faulty)), real(compare(faulty, other))
        assert (
            f"reads input 0 with {parameter.replace('_', ' ')}" in change and "it is written with" in change
        )
        assert "in the old model, it read input 0" in mended
    assert compare(faulty, faulty).changes == ()


def test_a_product_that_forgets_the_dynamic_zero_point_is_a_real_change(opened):
    proto = onnx.load(opened(net(), "dynamic").path)
    next(node for node in proto.graph.node if node.op_type == "ConvInteger").input[2] = ""
    [change] = real(compare(opened(net()), opened(proto)))
    assert "zero point 0; it is written with" in change


def test_a_product_that_is_scaled_by_another_activation_s_scale_is_a_real_change(opened):
    proto = onnx.load(opened(net(), "dynamic").path)
    next(node for node in proto.graph.node if node.name == "left_quant_scales_mul").input[0] = "x_scale"
    [change] = real(compare(opened(net()), opened(proto)))
    assert change.startswith("changed left_quant: reads input 0 with scale 'x_scale'")


ROUNDED = """net (float[3] x) => (float[3] y)
    <float[3] w = {{0.3, -1, 2}}, float s = {{{0}}}, {1} z = {{{2}}}>
    {{ q = QuantizeLinear ({3}, s, z) d = DequantizeLinear (q, s, z) y = Mul ({4}) }}"""


@pytest.mark.parametrize("operands", [("x", "d, w"), ("w", "x, d")])
def test_another_integer_type_over_the_same_range_is_precision(opened, operands):
    signed, unsigned, coarser = (
        opened(proto_of(ROUNDED.format(*scaling, *operands)))
        for scaling in ((0.25, "int8", 0), (0.25, "uint8", 128), (0.3, "int8", 0))
    )
    assert [change.precision for change in compare(signed, unsigned).changes] == ["int8 → uint8"]
    assert [change.precision for change in compare(signed, coarser).changes] == [None]


def test_a_weight_that_is_rounded_when_the_model_runs_has_its_error(opened):
    old = opened(proto_of("net (float[3] x) => (float[3] y) <float[3] w = {0.3, -1, 2}> { y = Mul (x, w) }"))
    fitting, clipping = (ROUNDED.format(scale, "int8", 0, "w", "x, d") for scale in (0.25, 0.01))
    weight = compare(old, opened(proto_of(fitting))).changes[-1]
    assert (weight.precision, weight.distance.largest) == ("float32 → int8", pytest.approx(0.05))
    assert len(real(compare(old, opened(proto_of(clipping))))) == 1
    assert len(real(compare(old, opened(proto_of(fitting.replace("0.3", "0.31")))))) == 1


def test_the_bounds_that_a_dropped_clip_leaves_behind_are_no_change(opened):
    bounds = "low = Constant <value = float {0}> () high = Constant <value = float {6}> ()"
    clipped = net(NET.replace("[relu] r = Relu (c)", f"{bounds} [clip] r = Clip (c, low, high)"))
    assert real(compare(opened(clipped), opened(clipped, "qdq"))) == []


def test_a_reader_that_goes_past_a_rounding_is_a_change_of_precision(opened):
    text = """net (float[2] x) => (float[2] y, float[2] z) <float s = {0.5}> {
      q = QuantizeLinear (x, s) d = DequantizeLinear (q, s) y = Neg (d) z = Abs (d) }"""
    [change] = compare(opened(proto_of(text)), opened(proto_of(text.replace("Abs (d)", "Abs (x)")))).changes
    assert (change.subject, change.precision) == ("z", "Abs changed")


@pytest.mark.parametrize("band", [64, 1 << 20])
def test_a_packed_weight_is_compared_transposed_in_bands(opened, monkeypatch, band):
    monkeypatch.setattr(values, "_BAND_ELEMENTS", band)
    numbers = np.random.default_rng(0).integers(0, 16, (5, 32), np.uint8)
    weight = (numbers.T.astype(np.float32) - 8) * 0.5
    weight[3, 4] += 0.125
    head = WITH_VENDOR + "net (float[1, 32] x) => (float[1, 5] y)"
    old = proto_of(head + "{ y = MatMul (x, w) }")
    new = proto_of(
        head + "{ y = com.microsoft.MatMulNBits <K = 32, N = 5, bits = 4, block_size = 16> (x, w, s) }"
    )
    old.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    packed = (numbers[:, ::2] | numbers[:, 1::2] << 4).reshape(5, 2, 8)
    new.graph.initializer.extend(map(numpy_helper.from_array, (packed, np.full(10, 0.5, np.float32)), "ws"))
    for sides in ((old, new), (new, old)):
        node, change = as_json(compare(*map(opened, sides)))["changes"]
        assert "MatMulNBits" in node["precision"] and "4-bit" in change["precision"]
        assert (change["distance"]["changed"], change["distance"]["largest"]) == (1, 0.125)


def test_fused_nodes_name_the_node_that_does_their_work(opened):
    head = WITH_VENDOR + "net (float[2] x) => (float[2] y) <float[2] b = {1, 2}>"
    old = proto_of(head + "{ a = Add (x, b) g = com.microsoft.Gelu (a) y = Neg (g) }")
    new = proto_of(head + "{ [fused] g = com.microsoft.BiasGelu (x, b) y = Neg (g) }")
    assert real(compare(opened(old), opened(new)))[:2] == [
        f"removed {name}: seems to be a part of BiasGelu 'fused'" for name in "ag"
    ]
