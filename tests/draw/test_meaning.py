import random

import numpy as np
import pytest
from onnx import helper

from lsp_server.draw import DrawOptions
from lsp_server.draw.groups import GroupKind, units_of
from lsp_server.operations.drawing import drawer_of
from tests.support.drawings import TIMES, assert_acyclic, card_texts, closed_groups, drawn
from tests.support.networks import Network, decoder, encoder


def titles(drawing):
    return [
        getattr(box, "title", None) or box.node.op_type for box in drawing.view.boxes if units_of(box)[0].node
    ]


def groups(document, kind):
    tree = drawer_of(document).structure(DrawOptions()).tree
    return [group for group in tree.groups.values() if group.kind == kind]


def blocks(build, **options):
    """The titles of all that is recognised in what `build` makes of "x"."""
    net = Network(**options)
    document = net.document(net.Abs(build(net, net.Abs("x"))))
    return [group.title for group in groups(document, GroupKind.BLOCK)]


def test_a_decoder_without_names_opens_as_its_architecture():
    drawing = drawn(decoder())
    stack = f"3 {TIMES} Transformer layer"
    assert titles(drawing) == ["Rotary angles", "Attention mask", stack, "RMSNorm", "MatMul"]
    assert card_texts(drawing)["layer-1..layer-3"].startswith(
        f"{stack} + RMSNorm Attention 2 heads, rotary RMSNorm Feed-forward gated SiLU, 16 wide"
    )


@pytest.mark.parametrize("quantizes", [False, True])
def test_a_layer_starts_with_its_work_and_ends_after_its_residual(quantizes):
    first, second, third = groups(encoder(quantizes=quantizes), GroupKind.LAYER)
    assert [step.title for step in first.steps] == ["Attention", "LayerNorm", "Feed-forward", "LayerNorm"]
    assert first.operators == second.operators == third.operators


def test_an_open_layer_shows_its_blocks_and_residual_connections():
    shown = titles(drawn(decoder(), open="layer-2"))
    assert shown[3:-3] == ["RMSNorm", "Attention", "Add", "RMSNorm", "Feed-forward", "Add"]


def test_layers_take_the_names_of_their_weights():
    layers = groups(decoder(owner="model.blocks.{}."), GroupKind.LAYER)
    assert [layer.name for layer in layers] == ["blocks.0", "blocks.1", "blocks.2"]


def test_modules_keep_their_names_and_say_what_they_are_made_of():
    document = encoder(scope="/body/layer.{}")
    assert card_texts(drawn(document, close="body"))["body"].startswith(
        f"body 3 {TIMES} Transformer layer + Attention 2 heads LayerNorm Feed-forward GELU, 16 wide LayerNorm"
    )
    assert "body/layer.1/second" in [group.name for group in groups(document, GroupKind.MODULE)]


def test_layers_that_differ_or_run_side_by_side_are_no_stack():
    net = Network()
    x = net.Relu(net.linear(net.Relu(net.linear(net.Relu(net.linear("x", 8, 16)), 16, 32)), 32, 64))
    assert not groups(net.document(x), GroupKind.STACK)
    net = Network()
    assert not groups(net.document(net.Sum(*(net.gated("x") for _ in range(4)))), GroupKind.STACK)


def test_a_layer_is_not_cut_inside_its_residual_connection():
    net, x = Network(), "x"
    for _ in range(4):
        x = net.Add(x, net.Relu(net.linear(net.Relu(net.linear(x)))))
    assert [layer.node_count for layer in groups(net.document(x), GroupKind.LAYER)] == [7] * 4


def residual(net, x):
    return net.Relu(net.Add(x, net.convolution(net.Relu(net.convolution(x)))))


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (Network.layer_norm, ["LayerNorm"]),
        (Network.rms_norm, ["RMSNorm"]),
        (lambda net, x: net.rms_norm(x, axis=1), ["Normalization"]),
        (Network.gelu, ["GELU"]),
        (Network.attention, ["Attention"]),
        (Network.gated, ["Feed-forward", "SiLU"]),
        (residual, ["Residual block", "Conv + BatchNorm + Relu", "Conv + BatchNorm"]),
    ],
)
def test_blocks(build, expected):
    assert blocks(build) == expected
    assert blocks(build, quantizes=True)[0] == expected[0] or build is Network.gelu


def dynamically_quantized(net, x, width=8, new_width=8):
    net.nodes.append(
        helper.make_node(
            "DynamicQuantizeLinear", [x], made := [f"{x}_{len(net.nodes)}{part}" for part in "qsz"]
        )
    )
    product = net.MatMulInteger(made[0], np.ones((width, new_width), np.int8), made[2])
    return net.Add(net.Mul(net.Cast(product, to=1), net.Mul(made[1], 0.1)), np.ones(new_width))


def cast_weight(net, x, width=8, new_width=8):
    return net.MatMul(x, net.Transpose(net.Cast(np.ones((new_width, width), np.int8), to=1)))


@pytest.mark.parametrize("linear", [dynamically_quantized, cast_weight])
def test_a_linear_layer_is_one_however_its_weight_comes(linear, monkeypatch):
    monkeypatch.setattr(Network, "linear", linear)
    steps = groups(encoder(), GroupKind.LAYER)[0].steps
    assert [step.title for step in steps] == ["Attention", "LayerNorm", "Feed-forward", "LayerNorm"]
    assert blocks(lambda net, x: net.linear(net.Softmax(net.linear(x)))) == []


def squared(net, x):
    return net.MatMul(x, net.Transpose(x, perm=[0, 2, 1]))


@pytest.mark.parametrize(
    "build",
    [
        pytest.param(lambda net, x: net.linear(net.Softmax(net.linear(x))), id="a Softmax between layers"),
        pytest.param(lambda net, x: net.Softmax(squared(net, x)), id="scores that mix nothing"),
        pytest.param(lambda net, x: net.linear(net.Softmax(squared(net, x)), 4), id="scores into a layer"),
        pytest.param(lambda net, x: net.MatMul(net.Softmax(net.linear(x, 8, 4)), x), id="weighted pooling"),
        pytest.param(lambda net, x: net.MatMul(net.Relu(squared(net, x)), x), id="no Softmax"),
        pytest.param(lambda net, x: net.gelu(x, divisor=3.0), id="another constant"),
        pytest.param(lambda net, x: net.Mul(x, net.Sigmoid(net.Neg(x))), id="another gate"),
        pytest.param(lambda net, x: net.Div(x, net.Sqrt(net.ReduceMean(x, [-1]))), id="no square"),
        pytest.param(
            lambda net, x: net.linear(net.Relu(net.linear(net.Relu(net.linear(x))))), id="a row of layers"
        ),
        pytest.param(
            lambda net, x: net.Add(*(net.Conv(x, np.ones((4, 4, 1))) for _ in range(2))), id="no shortcut"
        ),
    ],
)
def test_look_alikes_stay_plain_nodes(build):
    assert blocks(build) == []


def test_a_block_whose_inside_is_read_on_the_way_to_it_gets_no_box():
    net = Network()
    root = net.Sqrt(net.ReduceMean(net.Pow("x", 2.0), [-1]))
    aside = root
    for _ in range(9):
        aside = net.Exp(aside)
    drawing = drawn(net.document(net.Add(aside, net.Div("x", root))), close="*")
    assert not closed_groups(drawing)


@pytest.mark.parametrize("seed", range(12))
def test_blocks_that_are_wired_at_random_make_no_cycle_and_lose_no_node(seed):
    chance, net, x = random.Random(seed), Network(quantizes=seed % 3 == 0), "x"
    builds = [Network.attention, Network.gated, Network.layer_norm, Network.gelu, residual]
    for build in chance.choices(builds, k=3) * 4:
        net.scope = chance.choice(["", "", "/a", "/b"]) if seed % 2 else ""
        x = build(net, x)
        if chance.random() < 0.3:
            x = net.Add(x, chance.choice(net.nodes[-30:]).output[0])
    drawer = drawer_of(net.document(x))
    names = list(drawer.structure(DrawOptions()).tree.groups)
    for count in (0, 2, 10):
        drawing = drawer.draw(DrawOptions(open=tuple(chance.choices(names, k=count))))
        assert_acyclic(drawing)
        assert sum(bool(unit.node) for box in drawing.view.boxes for unit in units_of(box)) == len(net.nodes)
