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


def hard_swish(net, x, top=6.0):
    return net.Div(net.Mul(x, net.Clip(net.Add(x, 3.0), 0.0, top)), 6.0)


def keras_norm(net, x):
    mean = net.GlobalAveragePool(x)
    centred = net.Sub(x, mean)
    root = net.Sqrt(net.Add(net.GlobalAveragePool(net.Mul(centred, centred)), 1e-6))
    factor = net.Mul(net.Reciprocal(root), np.ones(8))
    return net.Add(net.Mul(x, factor), net.Sub(np.ones(8), net.Mul(mean, factor)))


def jax_gelu(net, x):
    inner = net.Add(x, net.Mul(x, net.Mul(x, net.Mul(x, 0.044715))))
    return net.Mul(x, net.Mul(net.Add(net.Tanh(net.Mul(inner, (2 / np.pi) ** 0.5)), 1.0), 0.5))


def excited(net, x, target=None):
    squeezed = net.Relu(net.Conv(net.GlobalAveragePool(x), np.ones((2, 4, 1))))
    return net.Mul(target or x, net.HardSigmoid(net.Conv(squeezed, np.ones((4, 2, 1)))))


def integer_convolution(net, x):
    """As onnxruntime's dynamic quantizer wrote it: the bias is divided by the scale that it has measured."""
    stored, scale, zero = dynamic_quantizer(net, x)
    bias = net.Cast(net.Floor(net.Div(np.ones((4, 1)), net.Mul(scale, 0.1))), to=6)
    sums = net.Add(net.ConvInteger(stored, np.ones((4, 4, 1), np.uint8), zero), bias)
    return net.Relu(net.Mul(net.Cast(sums, to=1), net.Mul(scale, 0.1)))


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (hard_swish, ["HardSwish"]),
        (lambda net, x: net.Mul(x, net.HardSigmoid(x, alpha=1 / 6)), ["HardSwish"]),
        (lambda net, x: hard_swish(net, x, top=5.0), []),
        (lambda net, x: net.Mul(x, net.HardSigmoid(x)), []),
        (lambda net, x: net.Mul(x, net.Sigmoid(net.Mul(x, 1.0))), ["SiLU"]),
        (lambda net, x: net.Mul(x, net.Sigmoid(net.Mul(x, 1.702))), ["QuickGELU"]),
        (keras_norm, ["LayerNorm"]),
        (lambda net, x: keras_norm(net, net.Unsqueeze(x, [0])), ["Normalization"]),
        (jax_gelu, ["GELU"]),
        (excited, ["Squeeze and excite", "Conv + Relu", "Conv + HardSigmoid"]),
        (lambda net, x: excited(net, x, net.Neg(x)), ["Conv + Relu", "Conv + HardSigmoid"]),
        (integer_convolution, ["ConvInteger + Relu"]),
        (
            lambda net, x: hard_swish(net, net.Add(net.Mul(net.Conv(x, np.ones((4, 4, 1))), 2.0), 1.0)),
            ["Conv + HardSwish", "HardSwish"],
        ),
    ],
)
def test_the_spellings_of_other_exporters(build, expected):
    assert blocks(build) == expected


def test_a_residual_block_may_hold_an_excitation():
    net = Network()
    x = net.Abs("x")
    outer, *_ = groups(net.document(net.Add(x, excited(net, net.convolution(x)))), GroupKind.BLOCK)
    assert outer.block.step[:2] == ("Residual block", "1 Conv, squeeze and excite")


def test_modules_that_only_share_their_glue_are_no_stack():
    net, ends = Network(), []
    shared = net.Softmax("x")
    for branch in range(2):
        net.scope = ""
        x = net.Transpose(shared, perm=[0, 1, 2])
        net.scope = f"/branch.{branch}"
        ends.append(net.Relu(net.linear(net.Relu(net.linear(x)))))
    net.scope = ""
    assert not groups(net.document(net.Max(*ends)), GroupKind.STACK)


def test_stretches_of_like_steps_that_are_wired_differently_are_no_stack():
    def stacks(is_forked):
        net, x = Network(), "x"
        for forks in (False, is_forked):
            first = net.Hardmax(net.convolution(x))
            x = net.Softmax(net.Mul(first, net.LogSoftmax(net.convolution(x if forks else first))))
        return len(groups(net.document(net.ReduceMax(x)), GroupKind.STACK))

    assert (stacks(is_forked=False), stacks(is_forked=True)) == (1, 0)


def test_a_nameless_weight_does_not_split_the_module_that_reads_it():
    net = Network()
    net.scope = "/model"
    x = net.Relu(net.linear("x"))
    net.scope = ""
    x = net.MatMul(x, net.Reshape(np.ones(64), [8, 8]))
    net.scope = "/model"
    drawing = drawn(net.document(net.Relu(net.linear(x)), unused=[1]))
    assert not any("#" in name for name in drawing.structure.tree.groups)


def test_the_name_of_the_last_node_makes_no_module_of_the_first():
    net = Network()
    x = net.Relu(net.Add(net.Relu(net.Neg("x")), net.Reshape(np.ones(8), [1, 8])))
    net.scope = "/saved"
    assert not groups(net.document(net.Identity(x)), GroupKind.MODULE)


def test_a_long_row_is_shortened_where_one_kind_of_work_gives_one_result():
    net, x, taps = Network(), "x", []
    for width in range(4, 34):
        x = net.Relu(net.Conv(x, np.ones((width + 1, width, 1))))
        taps += [x] * (width in (13, 33))
    joined = net.Concat(net.Softmax(taps[1]), net.Softmax(taps[0]), axis=1)
    x = net.Flatten(net.Transpose(net.Unsqueeze(joined, [0])))
    assert titles(drawn(net.document(x))) == [
        "Convolutions",
        "Convolutions",
        "Softmax",
        "Softmax",
        "Rearranging",
    ]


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


def dynamic_quantizer(net, x):
    made = [f"{x}_{len(net.nodes)}{part}" for part in "qsz"]
    net.nodes.append(helper.make_node("DynamicQuantizeLinear", [x], made))
    return made


def dynamically_quantized(net, x, width=8, new_width=8):
    made = dynamic_quantizer(net, x)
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
