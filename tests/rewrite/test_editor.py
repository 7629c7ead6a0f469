import numpy as np
import onnx
import pytest
from onnx import helper

from lsp_server.base.errors import OnnxLspError
from lsp_server.model.index import Model
from lsp_server.model.tensor_data import TensorData
from lsp_server.rewrite.editor import Editor, remove_unused
from tests.support.models import proto_of

CHAIN = """net (float[2] x) => (float[2] y) <float[2] w = {1, 2}, float[2] idle = {0, 0}, float[2] a>
{ a = Add (x, w)  b = Neg (a)  y = Mul (b, a) }"""
BRANCHES = """net (float[2] x, float[2] z, bool c) => (float[2] y) {
  a = Relu (x)
  y = If (c) <
    then_branch = yes () => (float[2] t) { z = Neg (a)  t = Add (z, a) },
    else_branch = no () => (float[2] e) { e = Abs (a) }>
}"""


def editing(text):
    model = Model(proto_of(text))
    return model, Editor(model)


def lines(graph):
    return [f"{','.join(n.proto.output)}={n.op_type}({','.join(n.input_names)})" for n in graph.nodes]


def test_an_empty_batch_gives_the_same_model():
    model, editor = editing(CHAIN)
    assert editor.finish(prune=True) is model


def test_the_source_stays_and_unknown_fields_are_kept():
    proto, unknown = proto_of(CHAIN), b"\xf8\x7f\x2a"
    for message in (proto, proto.graph, proto.graph.node[2], proto.graph.initializer[0]):
        message.MergeFromString(unknown)
    before, model = proto.SerializeToString(), Model(proto)
    editor = Editor(model)
    editor.replace_node(model.main.nodes[1], [helper.make_node("Abs", ["a"], ["b"])])
    editor.replace_stored(model.find_value("w"), np.float32([3, 4]))
    edited = editor.finish()
    assert proto.SerializeToString() == before
    assert edited.proto.SerializeToString().count(unknown) == 4
    assert lines(edited.main) == ["a=Add(x,w)", "b=Abs(a)", "y=Mul(b,a)"]


def test_a_node_can_be_inserted_after_a_tensor():
    model, editor = editing(CHAIN)
    editor.add_nodes(model.main, [helper.make_node("Relu", ["a"], ["r"])])
    editor.replace_tensor(model.find_value("a"), "r")
    assert lines(editor.finish().main) == ["a=Add(x,w)", "r=Relu(a)", "b=Neg(r)", "y=Mul(b,r)"]


def test_an_output_keeps_its_name():
    model, editor = editing(CHAIN)
    editor.add_nodes(model.main, [helper.make_node("Relu", ["y"], ["r"])])
    editor.replace_tensor(model.find_value("y"), "r")
    edited = editor.finish(prune=True)
    assert lines(edited.main)[2:] == ["y_1=Mul(b,a)", "r=Relu(y_1)", "y=Identity(r)"]
    onnx.checker.check_model(edited.proto, full_check=True)


def test_replacing_in_one_node():
    model, editor = editing(CHAIN)
    editor.replace_tensor(model.find_value("a"), "x", only_in=model.main.nodes[2])
    assert lines(editor.finish().main)[1:] == ["b=Neg(a)", "y=Mul(b,x)"]


def test_pruning_takes_only_what_became_unused():
    model, editor = editing(CHAIN)
    editor.replace_tensor(model.find_value("a"), "x")
    edited = editor.finish(prune=True)
    assert lines(edited.main) == ["b=Neg(x)", "y=Mul(b,x)"]
    assert [value.name for value in edited.main.initializers] == ["idle"]
    assert not edited.proto.graph.value_info


@pytest.mark.parametrize("in_one_node", [False, True])
def test_a_subgraph_tensor_that_would_hide_the_replacement_is_renamed(in_one_node):
    model, editor = editing(BRANCHES)
    editor.replace_tensor(model.find_value("a"), "z", model.main.nodes[1] if in_one_node else None)
    (branching,) = editor.finish(prune=True).main.nodes
    assert list(map(lines, branching.subgraphs)) == [["z_1=Neg(z)", "t=Add(z_1,z)"], ["e=Abs(z)"]]


def test_a_subgraph_returns_an_outer_tensor_through_identity():
    model, editor = editing(BRANCHES)
    editor.replace_tensor(model.find_value("e"), "x")
    branch = editor.finish(prune=True).main.nodes[1].subgraphs[1]
    assert (lines(branch), branch.output_names) == (["e_1=Identity(x)"], ["e_1"])


def test_a_long_chain_of_replacements_is_followed():
    count = 5000
    body = " ".join(f"t{i + 1} = Identity (t{i})" for i in range(count))
    model, editor = editing(f"net (float[2] t0) => (float[2] y) {{ {body} y = Neg (t{count}) }}")
    for node in model.main.nodes[:-1]:
        editor.remove_node(node)
        editor.replace_tensor(node.outputs[0], node.input_names[0])
    assert lines(editor.finish(prune=True).main) == ["y=Neg(t0)"]


def test_replacements_in_a_circle_are_refused():
    model, editor = editing(CHAIN)
    for node, other in zip(model.main.nodes, "ba", strict=False):
        editor.remove_node(node)
        editor.replace_tensor(node.outputs[0], other)
    with pytest.raises(OnnxLspError, match="leads back"):
        editor.finish()


def test_old_models_list_a_new_initializer_as_an_input():
    model, editor = editing('<ir_version: 3, opset_import: ["" : 8]>' + "net (float x) => (float x) {}")
    editor.add_initializer(model.main, editor.fresh_name("x"), np.float32([1]))
    assert [value.name for value in editor.finish().main.inputs] == ["x", "x_1"]


def test_a_function_goes_with_its_last_call():
    edited, editor = editing("""<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
        net (float[2] a) => (float[2] y) { b = my.Size (a)  y = Neg (b) }
        <domain: "my", opset_import: ["" : 18]> Size (p) => (q) { q = Abs (p) }""")
    editor.replace_tensor(edited.find_value("b"), "a")
    assert not editor.finish(prune=True).functions


def test_a_large_new_tensor_can_be_read_back():
    model, editor = editing(CHAIN)
    weight = np.arange(300_000, dtype=np.float32).reshape(600, 500).T
    editor.add_initializer(model.main, "large", weight)
    edited = editor.finish()
    assert np.array_equal(TensorData(edited, edited.find_value("large").stored).array(), weight)


def test_remove_unused_looks_into_subgraphs_and_functions():
    model, _ = editing("""<ir_version: 10, opset_import: ["" : 18, "my" : 1]>
    net (float[2] x, bool c, float[2] listed) => (float[2] y)
      <float[2] listed = {1, 2}, float[2] inner = {1, 2}, float[2] wasted = {1, 2}> {
      dead = my.Idle (x)
      y = If (c) <
        then_branch = yes () => (float[2] t) { t = my.Used (inner)  lost = Neg (wasted) },
        else_branch = no () => (float[2] e) { e = Abs (x) }>
    }
    <domain: "my", opset_import: ["" : 18]> Used (p) => (q) { q = Neg (p)  r = Abs (p) }
    <domain: "my", opset_import: ["" : 18]> Idle (p) => (q) { q = Neg (p) }""")
    cleaned, _ = remove_unused(model)
    assert [node.op_type for node in cleaned.nodes()] == ["If", "Used", "Abs", "Neg"]
    assert list(cleaned.main.values) == ["x", "c", "inner", "y"]
    onnx.checker.check_model(cleaned.proto, full_check=True)


def test_remove_unused_keeps_what_annotations_and_training_need():
    proto = proto_of("net (float x) => (float x) <float scale = {1}, float step = {1}, float idle = {1}> {}")
    proto.graph.quantization_annotation.add(tensor_name="x").quant_parameter_tensor_names.add(value="scale")
    proto.training_info.add().update_binding.add(key="step", value="next")
    assert [value.name for value in remove_unused(Model(proto))[1].initializers] == ["idle"]
