import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

from lsp_server.model.external import PayloadError
from lsp_server.model.index import Model
from lsp_server.model.values.dequantizing import dequantized
from lsp_server.model.values.quantization import quantization_of
from tests.model.stored import encoded, model_with, random_array
from tests.support.models import proto_of


def one_node(op_type, arrays, domain="", **attributes):
    node = helper.make_node(op_type, list(arrays), ["y"], domain=domain, **attributes)
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    return model_with(
        *(encoded(array, name) for name, array in arrays.items()), nodes=[node], outputs=[output]
    )


def run(proto):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, {})[0]


def real_values(proto):
    model = Model(proto)
    weight = model.main.values["w"]
    real = dequantized(model, weight, quantization_of(model, weight))
    return real.take(np.arange(np.prod(real.shape))).reshape(real.shape)


def scales(*shape):
    return np.random.default_rng(1).uniform(0.1, 1, shape).astype(np.float32)


@pytest.mark.parametrize("dtype", [TensorProto.INT8, TensorProto.UINT8, TensorProto.INT4])
@pytest.mark.parametrize(
    ("shape", "attributes", "description"),
    [
        ((), {}, "per tensor"),
        ((5,), {}, "per channel on axis 1"),
        ((4,), {"axis": -3}, "per channel on axis -3"),
        ((4, 3, 2), {"block_size": 2}, "per block of 2 on axis 1"),
    ],
)
def test_qdq_weights_dequantize_as_in_onnxruntime(dtype, shape, attributes, description):
    arrays = {
        "w": random_array(dtype, (4, 5, 2)),
        "s": scales(*shape),
        "z": random_array(dtype, shape, seed=2),
    }
    proto = one_node("DequantizeLinear", arrays, **attributes)
    model = Model(proto)
    assert str(quantization_of(model, model.main.values["w"])) == description
    np.testing.assert_allclose(real_values(proto), run(proto), rtol=1e-6)


@pytest.mark.parametrize(
    ("bits", "zero_point"), [(4, None), (4, "packed"), (4, "float"), (8, "packed"), (2, None)]
)
def test_matmul_nbits_dequantizes_as_in_onnxruntime(bits, zero_point):
    rows, columns, blocks = 5, 40, 3
    arrays = {"a": np.eye(columns, dtype=np.float32)}
    arrays |= {"w": random_array(TensorProto.UINT8, (rows, blocks, 2 * bits)), "s": scales(rows * blocks)}
    if zero_point == "packed":
        arrays["z"] = random_array(TensorProto.UINT8, (rows * -(-blocks * bits // 8),), seed=2)
    elif zero_point == "float":
        arrays["z"] = scales(rows * blocks) * 9
    proto = one_node("MatMulNBits", arrays, "com.microsoft", N=rows, K=columns, bits=bits, block_size=16)
    np.testing.assert_allclose(real_values(proto), run(proto).T, atol=1e-4)


@pytest.mark.parametrize(
    "table", [random_array(TensorProto.UINT8, (3, 16)), random_array(TensorProto.INT4, (3, 32))]
)
def test_block_quantized_embeddings_dequantize_as_in_onnxruntime(table):
    arrays = {"w": table, "rows": np.arange(3), "s": scales(3, 2)}
    proto = one_node("GatherBlockQuantized", arrays, "com.microsoft", block_size=16)
    np.testing.assert_allclose(real_values(proto), run(proto), rtol=1e-6)


def test_float8_weights_dequantize():
    arrays = {"w": np.array([1.5, -4], ml_dtypes.float8_e4m3fn), "s": np.float32(2)}
    assert real_values(one_node("DequantizeLinear", arrays)).tolist() == [3, -8]


@pytest.mark.parametrize(
    ("shape", "attributes"), [((3,), {}), ((5,), {"axis": 7}), ((4, 2), {"block_size": 2}), ((0,), {})]
)
def test_a_scale_that_does_not_fit_is_refused(shape, attributes):
    arrays = {"w": np.ones((4, 5), np.int8), "s": scales(*shape)}
    with pytest.raises(PayloadError, match="does not fit"):
        real_values(one_node("DequantizeLinear", arrays, **attributes))


def described(nodes, name, annotate=False):
    proto = proto_of(f"""net (float[2, 2] x, uint8[2, 2] a) => ()
        <int8[2, 3] w = {{1, 2, 3, 4, 5, 6}}, float s = {{1}}, int8 z = {{0}}, float[3] ws = {{1, 2, 3}}>
        {{ {nodes} }}""")
    if annotate:
        note = proto.graph.quantization_annotation.add(tensor_name="w")
        note.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="ws")
    model = Model(proto)
    found = quantization_of(model, model.main.values[name])
    parameters = found and [value and value.name for value in (found.scale, found.zero_point)]
    return found and (found.scheme, str(found), *parameters)


DYNAMIC = """q, qs, qz = DynamicQuantizeLinear (x) i = MatMulInteger (q, w, qz, z) f = Cast <to = 1> (i)
    both = Mul (qs, ws) y = Mul (f, both)"""
LINEAR = "y = QLinearMatMul (a, s, z, w, ws, z, s, z)"


@pytest.mark.parametrize(
    ("nodes", "name", "expected"),
    [
        ("y = QuantizeLinear (x, s, z)", "y", ("QDQ", "per tensor", "s", "z")),
        ("y = QuantizeLinear (x, s, z)", "x", None),
        ("y = DequantizeLinear (w, s, z)", "z", None),
        ("y = other.DequantizeLinear (w, s, z)", "w", None),
        ("y = DequantizeLinear (w)", "w", ("QDQ", "per tensor", None, None)),
        ("r = Gather (w, a) y = DequantizeLinear (r, s)", "w", ("QDQ", "per tensor", "s", None)),
        (LINEAR, "w", ("QLinearMatMul", "per channel on axis -1", "ws", "z")),
        (LINEAR, "y", ("QLinearMatMul", "per tensor", "s", "z")),
        (
            "y = QLinearConv (a, s, z, w, ws, z, s, z)",
            "w",
            ("QLinearConv", "per channel on axis 0", "ws", "z"),
        ),
        (
            "y = com.microsoft.QLinearConcat (ws, z, a, ws, z, w, s, z)",
            "w",
            ("QLinearConcat", "per tensor", "s", "z"),
        ),
        ("y = ConvInteger (a, w, , z)", "w", ("ConvInteger", "per tensor", None, "z")),
        (DYNAMIC, "w", ("MatMulInteger", "per channel on axis -1", "ws", "z")),
        (
            DYNAMIC.replace("f = Cast <to = 1> (i)", "biased = Add (i, a) f = Cast <to = 1> (biased)"),
            "w",
            ("MatMulInteger", "per channel on axis -1", "ws", "z"),
        ),
        (DYNAMIC, "q", ("DynamicQuantizeLinear", "per tensor", "qs", "qz")),
    ],
)
def test_the_scheme_is_found_from_the_nodes_around(nodes, name, expected):
    assert described(nodes, name) == expected


def test_an_annotation_counts():
    assert described("", "w", annotate=True) == ("annotation", "per channel on axis 1", "ws", None)


@pytest.mark.parametrize("weight_scale", [scales(), scales(3)])
def test_the_real_bias_of_qgemm_is_what_it_adds(weight_scale):
    zeros = np.zeros(weight_scale.shape, np.int8)
    arrays = {
        "a": np.zeros((1, 2), np.uint8),
        "a_scale": np.array(0.25, np.float32),
        "a_zero": np.array(0, np.uint8),
    }
    arrays |= {"b": np.ones((2, 3), np.int8), "b_scale": weight_scale, "b_zero": zeros}
    proto = one_node("QGemm", arrays | {"w": np.array([100, -7, 3000], np.int32)}, "com.microsoft", alpha=2.0)
    np.testing.assert_allclose(real_values(proto), run(proto)[0], rtol=1e-6)


def test_the_bias_of_qlinearconv_has_the_product_of_both_scales():
    half, zero = np.array(0.5, np.float32), np.array(0, np.uint8)
    arrays = {"x": np.zeros((1, 1, 2), np.uint8), "x_scale": half, "x_zero": zero}
    arrays |= {"k": np.ones((2, 1, 1), np.uint8), "k_scale": np.array([2, 3], np.float32), "k_zero": zero}
    arrays |= {"y_scale": half, "y_zero": zero, "w": np.array([10, -4], np.int32)}
    assert real_values(one_node("QLinearConv", arrays)).tolist() == [10, -6]
