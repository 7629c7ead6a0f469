import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

from lsp_server.base.settings import Settings
from lsp_server.document.model_document import ModelDocument, open_document
from lsp_server.model.index import Model
from lsp_server.operations.diff import compare
from lsp_server.operators.target import newest_target
from lsp_server.shapes import Inference
from tests.model.stored import NUMERIC_DTYPES, encoded, model_with, random_array, sparse_tensor
from tests.support.models import proto_of, save_model


def unchecked(proto, path):
    return ModelDocument(path, Settings(), None, Model(proto, path), Inference(target=newest_target()))


@pytest.fixture
def changes(tmp_path):
    def between(old, new):
        protos = (proto_of(each) if isinstance(each, str) else each for each in (old, new))
        found = compare(*(unchecked(proto, tmp_path / "net.onnx") for proto in protos)).changes
        return [f"{change.kind} {change.category}: {change.detail}" for change in found]

    return between


def net(body, weights=""):
    return f"net (bool c, float[2] x, float[2] z) => (float[2] y) {weights} {{ {body} }}"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[n1] a = Relu (x) [n2] y = Neg (a)", "[n2] b = Relu (x) [n1] y = Neg (b)", []),
        ("a = Relu (x) b = Abs (x) y = Sub (a, b)", "a = Abs (x) b = Relu (x) y = Sub (b, a)", []),
        ("y = Elu (x)", "y = Elu <alpha = 1.0> (x)", []),
        ("y = Max (x, z)", "y = Max (z, x)", []),
        ("a = Abs (z) y = Add (x, a)", "a = Abs (z) y = Add (a, x)", []),
        ("y = Elu (x)", "y = Elu <alpha = 0.1> (x)", ["changed Elu: alpha: 1.0 → 0.1"]),
        ("y = Flatten <axis = -1> (x)", "y = Flatten <axis = -2> (x)", ["changed Flatten: axis: -1 → -2"]),
        ("a = Relu (x) y = Neg (a)", "a = Relu (x) b = Abs (a) y = Neg (b)", ["added Abs: reads 'a'"]),
        ("y = Relu (x)", "y = Tanh (x)", ["removed Relu: reads 'x'", "added Tanh: reads 'x'"]),
        ("y = Sub (x, z)", "y = Sub (z, x)", ["changed Sub: input 0: 'x' → 'z'; input 1: 'z' → 'x'"]),
        ("y = Clip (x)", "y = Clip (x, , z)", ["changed Clip: input 2: nothing → 'z'"]),
        ("y = Dropout (x)", "y, mask = Dropout (x)", ["changed Dropout: 1 output → 2"]),
        (
            "y, b = Split (x)",
            "b, y = Split (x)",
            ["changed graph: returns output 1 of Split 'b' instead of output 0 of Split 'y'"],
        ),
        (
            "y = ConstantOfShape <value = float[1] {1}> (x)",
            "y = ConstantOfShape <value = float[1] {2}> (x)",
            ["changed ConstantOfShape: value: [1.0] → [2.0]"],
        ),
        (
            "k = Constant <value_ints = [1, 2]> () y = Reshape (x, k)",
            "j = Constant <value_ints = [-1]> () y = Reshape (x, j)",
            ["changed constant: [1, 2] → [-1] (read by Reshape 'y')"],
        ),
        ("a = Neg (b) b = Abs (a) y = Relu (b)", "q = Abs (p) p = Neg (q) y = Relu (q)", []),
    ],
)
def test_nodes(changes, old, new, expected):
    assert changes(net(old), net(new)) == expected


def test_another_float_type_in_any_dtype_attribute_is_a_change_of_precision(tmp_path):
    texts = (net(f"w = BlackmanWindow <output_datatype = {n}> (c) y = Neg (x)") for n in (1, 10))
    [change] = compare(*(unchecked(proto_of(text), tmp_path / "net.onnx") for text in texts)).changes
    assert (change.detail, change.precision) == ("output_datatype: 1 → 10", "BlackmanWindow changed")


def test_a_constant_may_become_an_initializer(changes):
    old = net("k = Constant <value_float = 2.0> () y = Mul (x, k)")
    assert changes(old, net("y = Mul (x, w)", "<float w = {2}>")) == []


def test_a_default_for_an_input_does_not_rewire_its_readers(changes):
    found = changes(net("y = Mul (x, z)"), net("y = Mul (x, z)", "<float[2] z = {1, 2}>"))
    assert found == ["changed input: gained a default value", "added initializer: float32[2]"]


def test_changes_in_subgraphs_and_functions_name_their_scope(tmp_path):
    def version(alpha, v):
        text = f"""<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        net (bool c, float[2] x) => (float[2] y) {{
          {v} = local.F (x)
          y = If (c) <then_branch = a () => (float[2] t) {{ t = Elu <alpha = {alpha}> ({v}) }},
                      else_branch = b () => (float[2] t) {{ t = Neg ({v}) }}>
        }}
        <domain: "local", opset_import: ["" : 18]> F ({v}) => (b) {{ b = Selu <alpha = {alpha}> ({v}) }}"""
        return unchecked(proto_of(text), tmp_path)

    found = compare(version(0.5, "first"), version(0.25, "second")).changes
    assert [(change.category, change.scope) for change in found] == [
        ("Elu", "then_branch of If 'y'"),
        ("Selu", "function 'F'"),
    ]


def test_opsets_and_metadata(changes):
    new = proto_of(net("y = Relu (x)"), opset=21)
    helper.set_model_props(new, {"labels": "cat"})
    assert changes(net("y = Relu (x)"), new) == ["changed domain: 18 → 21", "added property: 'cat'"]


def exported(nodes, weights=(), seed=0):
    """A model of (operator, inputs) pairs, each of which reads earlier ones by number, with random names."""
    generator = random.Random(seed)
    names = dict(enumerate(map(str, generator.sample(range(len(nodes) * 2), len(nodes))))) | {
        len(nodes) - 1: "y"
    }
    protos = [
        helper.make_node(op_type, [names.get(each, each) for each in inputs], [names[number]], names[number])
        for number, (op_type, inputs) in enumerate(nodes)
    ]
    generator.shuffle(protos)
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy"]
    return model_with(*weights, nodes=protos, inputs=ports[0], outputs=ports[1])


def layers(seeds, activation="Relu"):
    nodes, weights = [("Identity", ["x"])], []
    for number, seed in enumerate(seeds):
        weights.append(
            encoded(np.random.default_rng(seed).random((4, 4), np.float32), f"onnx::MatMul_{number}")
        )
        last = len(nodes) - 1
        nodes += [("Softmax", [last]), ("MatMul", [last + 1, weights[-1].name]), (activation, [last + 2])]
        nodes.append(("Add", [last, last + 3]))
    return exported(nodes, weights, seed=sum(seeds))


def kinds(found):
    return sorted(change.partition(":")[0] for change in found)


def test_a_layer_inserted_among_lookalikes_is_the_only_change(changes):
    found = changes(layers([1, 2, 3, 4]), layers([1, 2, 9, 3, 4]))
    assert kinds(found) == [f"added {name}" for name in ("Add", "MatMul", "Relu", "Softmax", "initializer")]


def test_retraining_with_another_activation_keeps_the_other_nodes(changes):
    found = changes(layers([1, 2, 3]), layers([4, 5, 6], "Tanh"))
    assert kinds(found) == ["added Tanh"] * 3 + ["changed initializer"] * 3 + ["removed Relu"] * 3


@given(st.integers(0, 10**6))
def test_renaming_and_reordering_any_graph_changes_nothing_and_an_edit_does(changes, seed):
    generator = random.Random(seed)
    nodes = [("Neg", ["x"])]
    for number in range(1, 40):
        inputs = [generator.randrange(max(0, number - 4), number) for _ in range(generator.randint(1, 2))]
        nodes.append((generator.choice(["Sum", "Max"]), inputs))
    assert changes(exported(nodes, seed=1), exported(nodes, seed=2)) == []
    edited = list(nodes)
    place = generator.randrange(len(nodes))
    edited[place] = ("Min", nodes[place][1])
    assert "added Min" in kinds(changes(exported(nodes, seed=1), exported(edited, seed=2)))


def test_a_long_chain_changed_at_both_ends(changes):
    def chain(end):
        return exported([(end, ["x"]), *(("Relu", [number]) for number in range(3000)), (end, [3000])])

    assert kinds(changes(chain("Neg"), chain("Abs"))) == ["added Abs"] * 2 + ["removed Neg"] * 2


@pytest.mark.parametrize("dtype", NUMERIC_DTYPES)
def test_the_encoding_of_a_weight_is_no_change_but_a_value_is(changes, tmp_path, dtype):
    array = random_array(dtype, (50,))
    old = model_with(encoded(array, "w", "external", tmp_path))
    assert changes(old, model_with(encoded(array, "w", "typed"))) == []
    assert kinds(changes(old, model_with(encoded(array[::-1])))) == ["changed initializer"]


def test_the_distance_between_weights_is_streamed(tmp_path):
    old = np.ones(600_000, np.float32)
    old[0] = np.nan
    new = old.copy()
    new[[1, -1]] += [3, -4]
    paths = [
        save_model(tmp_path / f"{index}.onnx", model_with(encoded(each)))
        for index, each in enumerate((old, new))
    ]
    [change] = compare(*(open_document(path, Settings()) for path in paths)).changes
    assert change.distance == pytest.approx((600_000, 2, 4, 5 / 599_999**0.5))


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        (np.ones((3, 3), np.float32), np.ones((3, 3), np.float16), "float32[3, 3] → float16[3, 3]"),
        (np.ones((3, 3), np.int8), np.ones((9, 1), np.int8), "int8[3, 3] → int8[9, 1]"),
        (np.int64([2**62]), np.int64([2**62 + 1]), f"[{2**62}] → [{2**62 + 1}]"),
        (np.array([["a", "b"]], object), np.array([["a", "c"]], object), "1 of 2 values changed"),
        (np.float32([[1, 2]]), np.float32([[1, np.nan]]), "1 of 2 values changed"),
    ],
)
def test_weights(changes, old, new, detail):
    assert changes(model_with(encoded(old)), model_with(encoded(new))) == [f"changed initializer: {detail}"]


def test_a_quantized_weight_is_compared_by_its_real_values(changes):
    old = net("y = Gather (w, x)", "<float[2] w = {3, 4}>")
    new = net("r = Gather (w, x) y = DequantizeLinear (r, s)", "<int8[2] w = {6, 9}, float s = {0.5}>")
    detail = "float32[2] → int8[2]; dequantized, 1 of 2 values changed, by at most 0.5, 10% in norm"
    assert f"changed initializer: {detail}" in changes(old, new)


def test_sparse_weights(changes):
    def sparse(values, indices):
        return model_with(sparse=[sparse_tensor(values, indices, [9])])

    assert changes(sparse([1], [2]), sparse([1], [2])) == []
    assert "by at most 2" in changes(sparse([1], [2]), sparse([3], [2]))[0]
    assert "other elements are set" in changes(sparse([1], [2]), sparse([1], [3]))[0]


def test_an_unreadable_weight_is_never_called_equal(changes, tmp_path):
    proto = model_with(encoded(np.ones(3), "w", "external", tmp_path))
    (tmp_path / "w.bin").unlink()
    assert changes(proto, proto) == [
        "unknown initializer: not compared: Cannot read 'w.bin': it does not exist"
    ]
