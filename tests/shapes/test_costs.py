import pytest

from lsp_server.model.index import Model
from lsp_server.shapes import evaluate, infer
from lsp_server.shapes.costs import estimate, model_macs, model_parameters, node_macs, node_parameters
from tests.shapes.networks import NETWORKS
from tests.shapes.oracle import build

_SIZES = {"batch": 2, "seq": 3, "past": 5, "height": 8, "width": 6}


@pytest.mark.parametrize(
    ("network", "output", "parameters", "macs"),
    [
        ("convolutional", "stem", 8 * 27 + 8, 2 * 8 * 4 * 3 * 27),
        ("convolutional", "grouped", 8 * 18, 2 * 8 * 4 * 3 * 18),
        ("convolutional", "y", 5 * 14 + 5, 2 * 5 * 14),
        ("convolutional", "padded", 0, 0),
        ("transformer", "projected", 8 * 24, 2 * 3 * 8 * 24),
        ("transformer", "scores", 0, 2 * 2 * 3 * 8 * 4),
        ("recurrent", "gated", 15 * 13 + 30, 3 * 2 * 15 * 13),
        ("quantized", "hidden", 6 * 4, 2 * 6 * 4),
        ("four-bit decoder", "qkv", 32 * 64 + 128 + 64 + 64, 2 * 3 * 32 * 64),
        ("four-bit decoder", "attended", 0, 2 * (2 * 3 * 32) * 8),
        ("recent attention", "y", 0, 2 * (2 * 3 * 8) * 8),
        ("control", "y", 4 * 3, 2 * 3 * 4 * 3),
        ("control", "grown", 0, None),
    ],
)
def test_counts_for_a_node(network, output, parameters, macs):
    model = Model(NETWORKS[network][0])
    node = model.main.values[output].producer
    assert evaluate(node_macs(node, infer(model)), _SIZES) == macs
    assert node_parameters(node) == parameters


def test_a_shared_weight_counts_once_and_works_twice():
    model = Model(
        build("net (float[n, 4] x, float[4, 4] w_) => (y) { h = MatMul (x, w_)  y = MatMul (h, w_) }")
    )
    assert model_parameters(model) == 16
    assert str(model_macs(model, infer(model))) == "32 * n"


def test_peak_memory_frees_a_tensor_after_its_last_reader():
    model = Model(
        build("""net (float[n, 4] x, float[4, 8] w_) => (y) {
            wide = MatMul (x, w_)  turned = Transpose (w_)
            a = Relu (wide)  b = Add (a, wide)  y = MatMul (b, turned)
        }""")
    )
    sizes, costliest, unranked, peak = estimate(model, infer(model))
    assert (sizes, unranked) == ({"n": 1}, 0)
    assert [(node.subject, count) for node, count in costliest] == [("wide", 32), ("y", 32)]
    assert (peak.size, peak.node.subject, peak.uncounted) == (4 * (4 + 3 * 8), "b", 0)


def test_what_depends_on_the_data_is_said_to_be_left_out():
    model = Model(
        build("""net (float[n, seq] x) => (y) {
            found = NonZero (x)  real = Cast <to = 1> (found)
            turned = Transpose (real)  y = MatMul (turned, real)
        }""")
    )
    sizes, costliest, unranked, peak = estimate(model, infer(model))
    assert (sizes, costliest, unranked) == ({"n": 1, "seq": 128}, [], 1)
    assert str(peak) == "at least 512 bytes (4 tensors not counted)"
