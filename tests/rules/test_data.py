import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from lsp_server.model import tensor_data, wire
from lsp_server.rules.data import missing_external_data
from tests.rules.oracle import check_against_runtime, checked, has_error, runs, verdicts
from tests.support.cases import check_case
from tests.support.models import proto_of, save_model


def model_with(*tensors, operator="Add", is_used=True):
    """Each tensor is cast to float and then combined with the input."""
    steps = [
        f"c{place} = Cast <to = 1> (w{place}) y{place} = {operator} (x, c{place})"
        for place in range(len(tensors))
    ]
    outputs = ", ".join(f"float[] y{place}" for place in range(len(tensors)))
    body = " ".join(steps) if is_used else "y0 = Relu (x)"
    proto = proto_of(f"net (float[1] x) => ({outputs}) {{ {body} }}", 21)
    for place, tensor in enumerate(tensors):
        proto.graph.initializer.append(tensor)
        proto.graph.initializer[-1].name = f"w{place}"
    return proto


def external(location, size=4, **entries):
    tensor = TensorProto(data_type=TensorProto.FLOAT, dims=[size], data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def only_message(model):
    (diagnostic,) = checked(model).diagnostics
    return diagnostic.message


@pytest.mark.parametrize("size", [6, 3000])
@pytest.mark.parametrize("surplus", [-1, 0, 1])
@pytest.mark.parametrize(
    ("dtype", "field", "per_element"),
    [
        (TensorProto.FLOAT, "raw_data", 4),
        (TensorProto.INT4, "raw_data", 0.5),
        (TensorProto.FLOAT, "float_data", 1),
        (TensorProto.DOUBLE, "double_data", 1),
        (TensorProto.INT8, "int32_data", 1),
        (TensorProto.FLOAT16, "int32_data", 1),
        (TensorProto.UINT4, "int32_data", 0.5),
    ],
)
def test_data_size(tmp_path, size, surplus, dtype, field, per_element):
    entries = [1] * (int(size * per_element) + surplus)
    tensor = TensorProto(
        data_type=dtype, dims=[size], **{field: bytes(entries) if field == "raw_data" else entries}
    )
    path = save_model(tmp_path / "net.onnx", model_with(tensor))
    assert verdicts(path) == ([("error", "wrong-data-size")] if surplus else [])
    assert runs(path) == (not surplus)


def test_half_the_bytes_suggest_float16():
    tensor = TensorProto(data_type=TensorProto.FLOAT, dims=[4], raw_data=bytes(8))
    assert (
        only_message(model_with(tensor))
        == "'w0' is float32[4] and needs 16 bytes, but holds 8. That would fit float16"
    )


def test_damage_to_an_unused_tensor_is_no_error():
    proto = model_with(TensorProto(data_type=TensorProto.FLOAT, dims=[4], raw_data=bytes(8)), is_used=False)
    assert verdicts(proto) == [("warning", "unused-initializer"), ("warning", "wrong-data-size")]
    assert runs(proto)


@pytest.mark.parametrize(
    ("tensor", "expected"),
    [
        (TensorProto(data_type=TensorProto.FLOAT, dims=[-1], float_data=[1]), ("error", "invalid-tensor")),
        (TensorProto(data_type=99, dims=[1], raw_data=bytes(4)), ("error", "invalid-tensor")),
        (
            TensorProto(data_type=TensorProto.FLOAT, dims=[2**62] * 8, float_data=[1]),
            ("error", "wrong-data-size"),
        ),
        (
            TensorProto(data_type=TensorProto.FLOAT, dims=[1] * 5000, float_data=[1]),
            ("warning", "limit-exceeded"),
        ),
    ],
)
def test_impossible_header(tensor, expected):
    assert verdicts(model_with(tensor)) == [expected]


@pytest.mark.parametrize("indices", [[0, 5], [[0, 1], [1, 2]], [0, 6], [[0, 1], [2, 0]], [0, -1], [0, 1, 2]])
def test_sparse_indices(indices):
    proto = proto_of("net (float[1] x) => (float[2, 3] y) { y = Add (x, w) }")
    values = numpy_helper.from_array(np.ones(2, np.float32), "w")
    proto.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices, np.int64)), [2, 3])
    )
    assert verdicts(proto) == ([] if runs(proto) else [("error", "invalid-tensor")])


@pytest.mark.parametrize(
    ("content", "entries", "said"),
    [
        (bytes(16), {}, None),
        (bytes(24), {"offset": 8, "length": 16}, None),
        (bytes(12), {}, "has 12 bytes of the 16"),
        (bytes(20), {"offset": 8, "length": 16}, "has 20 bytes of the 24"),
        (bytes(16), {"length": 8}, "needs 16 bytes, but its external data has 8"),
        (bytes(16), {"length": 0, "checksum": "ab"}, None),
        (bytes(16), {"basepath": "."}, "'basepath'"),
        (bytes(16), {"sha256": "ab"}, "'sha256'"),
        (bytes(16), {"offset": "x"}, "not a number of bytes"),
        (b"version https://git-lfs.github.com/spec/v1\n", {"offset": 400}, "Git LFS pointer"),
    ],
)
def test_side_file(tmp_path, content, entries, said):
    (tmp_path / "wéights 1.bin").write_bytes(content)
    path = save_model(tmp_path / "net.onnx", model_with(external("wéights 1.bin", **entries)))
    assert runs(path) == (said is None) != has_error(checked(path))
    assert said is None or said in only_message(path)


def test_a_missing_side_file_is_one_finding(tmp_path):
    (tmp_path / "net2.onnx.data").write_bytes(bytes(48))
    tensors = [external("net.onnx.data", offset=16 * place) for place in range(3)]
    message = only_message(save_model(tmp_path / "net2.onnx", model_with(*tensors)))
    assert "'w0', 'w1' and 'w2', does not exist" in message and "renamed to 'net2.onnx.data'?" in message


def test_a_side_file_that_is_a_folder(tmp_path):
    (tmp_path / "weights").mkdir()
    assert only_message(save_model(tmp_path / "net.onnx", model_with(external("weights")))).endswith(
        "is a folder"
    )


@pytest.mark.parametrize(
    "location", ["../outside.bin", "sub/../../outside.bin", "..\\outside.bin", "C:\\w.bin", None]
)
def test_data_outside_the_folder_is_never_opened(tmp_path, monkeypatch, location):
    (tmp_path / "outside.bin").write_bytes(np.full(4, np.nan, np.float32).tobytes())
    path = save_model(
        tmp_path / "in" / "net.onnx", model_with(external(location or tmp_path / "outside.bin"))
    )
    for module in (tensor_data, missing_external_data):
        monkeypatch.setattr(module, "open_regular", pytest.fail)
    assert verdicts(path) == [("error", "unsafe-external-path")]


@pytest.mark.parametrize("is_model_linked", [False, True])
def test_side_file_that_is_a_link(tmp_path, is_model_linked):
    proto = model_with(external("w.bin"))
    blob, path = save_model(tmp_path / "blobs" / "1", proto), save_model(tmp_path / "in" / "net.onnx", proto)
    blob.with_name("2").write_bytes(bytes(16))
    path.with_name("w.bin").symlink_to(blob.with_name("2"))
    if is_model_linked:
        path.unlink()
        path.symlink_to(blob)
    assert verdicts(path) == ([] if is_model_linked else [("warning", "unsafe-external-path")])
    assert runs(path) == is_model_linked


def test_values_in_the_wrong_place():
    assert "has them in int32_data" in only_message(model_with(TensorProto(data_type=7, int32_data=[1])))
    tensor = external("w.bin")
    tensor.ClearField("data_location")
    assert "data_location is not EXTERNAL" in only_message(model_with(tensor))


def test_a_file_over_two_gibibytes(tmp_path):
    size = 2**31
    tensor = TensorProto(name="w", data_type=TensorProto.UINT8, dims=[size]).SerializeToString()
    tensor += wire.field_header(TensorProto.RAW_DATA_FIELD_NUMBER, size)
    graph = wire.field_header(5, len(tensor) + size) + tensor
    head = proto_of(f"net () => (uint8[{size}] y) {{ y = Identity (w) }}").SerializeToString()
    head += wire.field_header(7, len(graph) + size) + graph
    with (tmp_path / "net.onnx").open("wb") as file:
        file.write(head)
        # The payload is a hole, which takes no room on disk.
        file.truncate(len(head) + size)
    assert verdicts(tmp_path / "net.onnx") == [("error", "model-too-large")]


@pytest.mark.parametrize(
    "dtype", [np.float16, np.float32, np.float64, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2]
)
@pytest.mark.parametrize("special", ["NaN", "inf", "-inf"])
def test_scan_finds_a_value_in_a_later_chunk(tmp_path, dtype, special):
    weights = np.full((3, tensor_data.CHUNK_ELEMENTS // 2), ml_dtypes.finfo(dtype).min, dtype)
    weights[2, 7] = float(special)
    path = save_model(tmp_path / "net.onnx", model_with(numpy_helper.from_array(weights), operator="Mul"))
    assert only_message(path) == f"'w0' holds 1 {special} among its {weights.size:,} values, at [2, 7]"
    assert verdicts(path, weights=False) == []


def test_scan_streams_a_side_file(tmp_path):
    size = 8 << 20
    with (tmp_path / "w.bin").open("wb") as file:
        file.seek(4 * size - 4)
        file.write(np.float32("nan").tobytes())
    path = save_model(tmp_path / "net.onnx", model_with(external("w.bin", size)))
    tracemalloc.start()
    try:
        assert verdicts(path) == [("warning", "non-finite-weight")]
        assert tracemalloc.get_traced_memory()[1] < size
    finally:
        tracemalloc.stop()


def test_initializers_as_inputs_are_one_finding_and_fine_at_ir_3():
    body = "net (float[1] x, float[1] a = {1}, float[1] b = {2}) => (float[1] y) { y = Sum (x, a, b) }"
    check_against_runtime(f"{body} # warning: initializer-as-input \"'a' and 'b'\"")
    check_against_runtime(f'<ir_version: 3, opset_import: ["" : 8]> {body}')


def weights_case(initializers, body, dtype="float"):
    return f"net ({dtype}[2, 2] x) => ({dtype}[2, 2] y) <\n{initializers}\n> {{\n{body}\n}}"


DEQUANTIZED = "w = DequantizeLinear <axis = 0> (q, s) y = MatMul (x, w)"
ROUND_TRIP = "q = QuantizeLinear (x, s) y = DequantizeLinear (q, s)"
CASES = {
    "an additive mask": weights_case(
        "float[4] m = {0, -inf, 0, 0}, int64[2] s = {2, 2}", "k = Reshape (m, s) y = Add (x, k)"
    ),
    "infinite bounds": weights_case("float low = {-inf}, float high = {inf}", "y = Clip (x, low, high)"),
    "fill values": weights_case(
        "float top = {inf}, float none = {nan}", "c = Less (x, top) y = Where (c, x, none)"
    ),
    "an infinite bias": weights_case("float[2] b = {1, inf} # warning: non-finite-weight", "y = Add (x, b)"),
    "NaN in a constant node": weights_case(
        "float one = {1}",
        'b = Constant <value_float = nan> () # warning: non-finite-weight "is NaN" \n y = Sum (x, b, one)',
    ),
    **{
        f"NaN in {call}": weights_case('float c = {nan} # warning: non-finite-weight "is NaN"', f"y = {call}")
        for call in ("Max (x, c)", "Min (c, x)", "Mean (x, c)", "Pow (x, c)", "Mod <fmod = 1> (x, c)")
    },
    "NaN that is clipped": weights_case(
        "float[2] b = {1, nan} # warning: non-finite-weight", "c = Clip (b) y = Add (x, c)"
    ),
    "a NaN bound, which Clip ignores": weights_case("float low = {nan}", "y = Clip (x, low)"),
    "an infinite floor": weights_case("float low = {-inf}", "y = Max (x, low)"),
    "a mask that is multiplied": weights_case(
        "float m = {-inf} # warning: non-finite-weight", "y = Mul (x, m)"
    ),
    "the largest float16": weights_case(
        "float m = {-65519}", "h = Cast <to = 10> (m) y = Mul (x, h)", "float16"
    ),
    "overflow behind a reshape": weights_case(
        "float m = {65520}, int64[1] s = {1}",
        "k = Reshape (m, s) \n h = CastLike (k, x) # warning: float16-overflow \n y = Mul (x, h)",
        "float16",
    ),
    "overflow of a filled tensor": weights_case(
        "int64[1] s = {2}",
        "k = ConstantOfShape <value = float[1] {-1e9}> (s) \n"
        "h = Cast <to = 10> (k) # warning: float16-overflow \n y = Mul (x, h)",
        "float16",
    ),
    "overflow of a bound": weights_case(
        "float m = {3e38}", "h = Cast <to = 10> (m) y = Min (x, h)", "float16"
    ),
    "a negative scale": weights_case('float s = {-1} # warning: invalid-scale "is -1"', ROUND_TRIP),
    "a NaN scale": weights_case('float[2] s = {1, nan} # warning: invalid-scale "at index 1"', ROUND_TRIP),
    "a zero channel of weights": weights_case(
        "int8[2, 2] q = {1, 2, 0, 0}, float[2] s = {-1, 0}", DEQUANTIZED
    ),
    "an erased channel of weights": weights_case(
        'int8[2, 2] q = {0, 0, 1, 2}, float[2] s = {0, 0} # warning: invalid-scale "index 1"', DEQUANTIZED
    ),
    "another scale": weights_case(
        "float s = {1}, float t = {2}",
        "q = QuantizeLinear (x, s) \n y = DequantizeLinear (q, t) # warning: quantization-mismatch",
    ),
    "an equal scale of another name": weights_case(
        "float s = {1}, float t = {1}, uint8 z = {0}",
        "q = QuantizeLinear (x, s) y = DequantizeLinear (q, t, z)",
    ),
    "another zero point beside a computed scale": weights_case(
        "float one = {1}, uint8 z = {0}, uint8 middle = {128}",
        "s = Abs (one) q = QuantizeLinear (x, s, middle) \n"
        "y = DequantizeLinear (q, s, z) # warning: quantization-mismatch",
    ),
    "a zero point that a Cast makes equal": weights_case(
        "float s = {1}, uint8 z = {128}, int8 signed = {-128}",
        "q = QuantizeLinear (x, s, z) cast = Cast <to = 2> (signed) y = DequantizeLinear (q, s, cast)",
    ),
    "a zero point of float8": weights_case(
        "float s = {1}, float8e4m3fn z = {60}",
        "q = QuantizeLinear (x, s, z) \n y = DequantizeLinear (q, s, z) # error: invalid-zero-point",
    ),
    "the same in a function that is not reached": """
        <ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        net (float[2] x, bool c) => (float[2] y) {
          y = If (c) <then_branch = t () => (float[2] a) { a = Neg (x) },
                      else_branch = e () => (float[2] b) { b = local.Round (x) }>
        }
        <domain: "local", opset_import: ["" : 21]>
        Round (a) => (b) {
          s = Constant <value = float {1}> ()
          z = Constant <value = float8e4m3fn {60}> ()
          q = QuantizeLinear (a, s, z)
          b = DequantizeLinear (q, s, z)  # warning: invalid-zero-point
        }""",
}


@pytest.mark.parametrize("name", CASES)
def test_values(name):
    check_against_runtime(CASES[name], 21)


def test_scale_of_a_quantized_operator():
    check_case("""net (uint8[2, 2] x) => (uint8[2, 2] y)
    <uint8[2, 2] w = {1, 2, 3, 4}, float s = {1}, uint8 z = {0},
     float out = {0}>  # warning: invalid-scale
    { y = QLinearMatMul (x, s, z, w, s, z, out, z) }""")
