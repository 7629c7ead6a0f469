import json
import shutil
from xml.etree import ElementTree

import pydot
import pytest
from onnx import helper

from lsp_server.base.errors import UsageError
from lsp_server.draw.families import operator_tint
from lsp_server.draw.graphviz import render
from lsp_server.draw.palette import PALETTES
from tests.support.drawings import box_names, card_texts, chain, document_of_nodes, drawn, words_of
from tests.support.models import document_of
from tests.support.networks import Network

LAYER = """
net (float[batch, 2] x) => (float[batch, 3] y) <float[2, 3] weight = {1, 2, 3, 4, 5, 6}>
{
  [dense] h = Gemm <alpha = 0.5, transB = 0> (x, weight)
  half = Constant <value_float = 0.25> ()
  y = Mul (h, half)
}
"""
SIZING = """
net (float[batch, 6] x) => (float[batch, 2, 3] y) <int64[2] rest = {2, 3}>
{
  size = Shape <end = 1> (x)
  wanted = Concat <axis = 0> (size, rest)
  y = Reshape (x, wanted)
}
"""


def edge_labels(drawing):
    return [words_of(edge.get("label")) for edge in drawing.dot.get_edges()]


def test_a_compact_card_has_weights_and_unusual_attributes():
    drawing = drawn(LAYER)
    assert list(card_texts(drawing).values()) == [
        "x input float32[batch, 2]",
        "Gemm dense B [2, 3] alpha 0.5",
        "y output float32[batch, 3]",
    ]
    assert card_texts(drawn(LAYER.replace("y = Mul", "[scale] y = Mul")))["scale"] == "Mul scale B 0.25"
    assert edge_labels(drawing) == ["", "[batch, 3]", ""]


def test_a_shape_stands_where_it_changes_and_every_edge_has_it_on_hover():
    model = """
    net (float[2, 3] x) => (float[3, 2] y)
    { a = Relu (x)  b = Transpose (a)  c = Exp (b)  d = Neg (c)  y = Add (d, b) }
    """
    drawing = drawn(model)
    assert [label for label in edge_labels(drawing) if label] == ["[3, 2]"]
    cast = model.replace("Exp (b)", "Cast <to = 10> (b)").replace("Neg (c)", "Cast <to = 1> (c)")
    assert [label for label in edge_labels(drawn(cast)) if label] == ["[3, 2]", "float16", "float32"]
    assert [edge.get("tooltip") for edge in drawing.dot.get_edges()][3] == '"c&#10;float32[3, 2] "'


def test_a_long_shape_on_an_edge_keeps_its_fixed_sizes():
    net = Network(shape=("batch", 480, "p2o_DynamicDimension_1", "p2o_DynamicDimension_2"))
    drawing = drawn(net.document(net.Exp(net.Transpose("x", perm=[0, 2, 1, 3]))))
    assert [label for label in edge_labels(drawing) if label] == ["[batch, …, 480, …]"]


def test_an_edge_of_unknown_rank_has_no_label():
    model = "net (float[6] x, int64[n] s) => (float[] y) { a = Reshape (x, s)  y = Exp (a) }"
    assert not any(edge_labels(drawn(model)))
    assert "float32[...]" in edge_labels(drawn(model, detail="detailed"))


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_a_labelled_edge_stays_in_its_frame_beside_a_residual_connection():
    net = Network(shape=("a_long_batch_size", "a_long_sequence_length", 8))
    net.scope = "/layer"
    x = net.Relu("x")
    net.scope = "/layer/inner"
    hidden = net.linear(net.linear(x, 8, 16), 16, 8)
    net.scope = "/layer"
    x = net.Add(hidden, x)
    net.scope = ""
    layout = json.loads(render(drawn(net.document(net.Exp(x))).dot.to_string(), "json"))
    inner = min(
        (each for each in layout["objects"] if each.get("id") and "bb" in each), key=lambda f: len(f["nodes"])
    )
    left, _, right, _ = map(float, inner["bb"].split(","))
    edges = [edge for edge in layout["edges"] if {edge["tail"], edge["head"]} <= set(inner["nodes"])]
    places = [float(point.split(",")[-2]) for edge in edges for point in edge["pos"].split()]
    assert len(edges) == 3 and left <= min(places) and max(places) <= right


def test_a_long_list_of_numbers_loses_whole_entries():
    node = helper.make_node("Scaler", ["x"], ["y"], "scale", domain="ai.onnx.ml", offset=[-0.1234] * 8)
    assert f"offset [{'-0.1234, ' * 5}…]" in card_texts(drawn(document_of_nodes([node])))["scale"]


def test_a_forest_says_how_many_trees_it_has():
    tables = {"nodes_treeids": [0, 0, 1, 2], "classlabels_int64s": [0, 1], "nodes_values": [0.5] * 4}
    node = helper.make_node("TreeEnsembleClassifier", ["x"], ["y"], "forest", domain="ai.onnx.ml", **tables)
    assert "trees 3 classes 2" in card_texts(drawn(document_of_nodes([node])))["forest"]


def test_a_detailed_card_adds_names_types_and_consumers():
    assert card_texts(drawn(LAYER, detail="detailed"))["dense"] == (
        "Gemm dense A x B weight float32[2, 3] alpha 0.5 transB 0 out h float32[batch, 3] 1 consumer"
    )


@pytest.mark.parametrize(
    ("switch", "text"),
    [
        ("weights", "Gemm dense alpha 0.5"),
        ("argument_names", "Gemm dense weight [2, 3] alpha 0.5"),
        ("edge_shapes", "Gemm dense B [2, 3] alpha 0.5 out [batch, 3]"),
    ],
)
def test_switches(switch, text):
    assert card_texts(drawn(LAYER, **{switch: False}))["dense"] == text


def test_constants_and_edge_shapes_can_be_hidden():
    drawing = drawn(LAYER, constants=False, edge_shapes=False)
    assert "0.25" not in drawing.dot.to_string()
    assert not any(edge_labels(drawing))


def test_a_dequantized_weight_is_a_row_with_its_parameters():
    model = """
    net (float[1, 2] x) => (float[1, 2] y) <int8[2, 2] q = {1, 2, 3, 4}, float s = {0.5}, int8 z = {3}>
    { w = DequantizeLinear (q, s, z)  [dense] y = MatMul (x, w) }
    """
    assert card_texts(drawn(model))["dense"] == "MatMul dense B int8[2, 2] per tensor"
    assert "scale 0.5 zero point 3" in card_texts(drawn(model, detail="detailed"))["dense"]


def test_shape_arithmetic_is_drawn_in_a_small_model_and_can_be_hidden():
    assert box_names(drawn(SIZING)) == ["x", "size", "wanted", "y", "y"]
    hidden = drawn(SIZING, shape_arithmetic=False, detail="detailed")
    assert box_names(hidden) == ["x", "y", "y"]
    assert "[batch, 2, 3]" in words_of(hidden.dot.get_node(hidden.ids[hidden.view.boxes[1]])[0].get("label"))


def test_hiding_shape_arithmetic_leaves_no_dead_end():
    model = """
    net (float[n] x) => (float[n] y)
    { h = Relu (x)  s = Shape (h)  z = ConstantOfShape (s)  y = Exp (z) }
    """
    edges = drawn(model, shape_arithmetic=False).view.edges
    assert [(edge.source.name, edge.target.name) for edge in edges if not edge.values] == [("h", "z")]


def test_shape_arithmetic_with_an_error_is_never_hidden():
    model = SIZING.replace("int64[2] rest = {2, 3}", "int64[1, 2] rest = {2, 3}")
    assert "error" in card_texts(drawn(model, shape_arithmetic=False))["wanted"]


def test_a_fault_marks_its_node_and_the_closed_module_around_it():
    model = """
    net (float[1, 3] x) => (float[1, 1] y) <float[2, 1] w = {1, 2}>
    { ["/head/Relu"] h = Relu (x)  ["/head/MatMul"] g = MatMul (h, w)  ["/Exp"] y = Exp (g) }
    """
    assert card_texts(drawn(model))["/head/MatMul"].endswith("error: shape-mismatch")
    closed = drawn(model, close="head")
    assert card_texts(closed)["head"] == "head + Relu Linear 2 nodes, 2 parameters error: shape-mismatch"
    assert closed.dot.to_string().count('class="faulty error"') == 1
    assert "faulty" not in drawn(document_of(model, rules={"shape-mismatch": None})).dot.to_string()


def test_a_fault_in_a_function_marks_the_call():
    model = """
    <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    net (float[2] x) => (float[2] y) { [call] y = local.Twice (x) }
    <domain: "local", opset_import: ["" : 18]>
    Twice (a) => (b) { [sum] b = Add (a, missing) }
    """
    assert card_texts(drawn(model))["call"] == "Twice call function 1 node error: undefined-input"
    assert "missing is undefined" in card_texts(drawn(model, graph="Twice"))["sum"]


def test_a_cycle_in_the_model_is_drawn():
    edges = drawn("net (float[2] x) => (float[2] y) { a = Add (x, b)  b = Relu (a)  y = Exp (b) }").view.edges
    assert {("a", "b"), ("b", "a")} <= {(edge.source.name, edge.target.name) for edge in edges}


def test_other_operators_get_a_colour_that_is_the_same_in_every_run():
    assert operator_tint("Conv") == operator_tint("Gemm") != operator_tint("Relu")
    assert [operator_tint(name).hue for name in ("Frobnicate", "Twiddle")] == [102, 89]


@pytest.mark.parametrize("theme", PALETTES)
def test_text_stands_out_on_every_header(theme):
    def luminance(colour):
        channels = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
        return 0.05 + sum(share * c**2.2 for share, c in zip((0.2126, 0.7152, 0.0722), channels, strict=True))

    palette = PALETTES[theme]
    for hue in range(0, 360, 10):
        pair = luminance(palette.text), luminance(palette.header.of(operator_tint("Conv")._replace(hue=hue)))
        assert max(pair) / min(pair) >= 4.5


AWKWARD_NAMES = [
    "input:0",
    "onnx::MatMul_12",
    'a"b',
    "<x>",
    "node",
    "a\\N\\",
    "&amp;",
    "]]>",
    "名前 é",
    "a -> b;",
]


def awkward_model():
    nodes = chain(AWKWARD_NAMES)
    nodes.append(helper.make_node("<b>", [nodes[-1].output[0]], ["\x00\n\uffff"], " ", domain="x"))
    return document_of_nodes(nodes)


def test_names_do_not_change_the_graph():
    (parsed,) = pydot.graph_from_dot_data(drawn(awkward_model()).dot.to_string())
    assert len([node for node in parsed.get_nodes() if node.get("id")]) == len(AWKWARD_NAMES) + 3
    assert len(parsed.get_edges()) == len(AWKWARD_NAMES) + 2


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_names_as_they_are():
    picture = ElementTree.fromstring(render(drawn(awkward_model()).dot.to_string(), "svg"))
    assert set(AWKWARD_NAMES) <= {text.text.strip("\xa0 ") for text in picture.findall(".//{*}text")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wieghts": True}, "Did you mean 'weights'"),
        ({"detail": "full"}, "'compact' or 'detailed'"),
        ({"open": [1]}, "a list of names"),
        ({"steps": True}, "a whole number"),
        ({"weights": "no"}, "true or false"),
    ],
)
def test_wrong_options_are_explained(options, message):
    with pytest.raises(UsageError, match=message):
        drawn(LAYER, **options)
