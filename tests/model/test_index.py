import random
from itertools import pairwise

from onnx import ModelProto, helper, numpy_helper

from lsp_server.model.index import Model
from lsp_server.model.sites import MAIN, Part, Site
from tests.model.stored import model_with, sparse_tensor
from tests.support.models import proto_of

BRANCHING = """
net (bool c, float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}, float[2] h> {
  [first] h = Relu (x)
  [choice] y = If (c) <
    then_branch = yes () => (float[2] t) { t = Add (h, w) },
    else_branch = no () => (float[2] t) {
      t = If (c) <then_branch = a () => (float[2] x) {}, else_branch = b () => (float[2] u) { u = Neg (h) }>
    }
  >
}"""


def index(text):
    return Model(proto_of(text))


def names(items):
    return [item.name for item in items]


def test_values_know_their_roles_and_readers():
    model = index(BRANCHING)
    values = model.main.values
    assert names(model.main.required_inputs) == ["c", "x"]
    assert values["w"].is_input and values["w"].site == Site((MAIN,), Part.INITIALIZER, 0)
    assert values["h"].producer is model.find_node("first")
    assert [node.op_type for node in values["h"].consumers] == ["Add", "Neg"]
    assert values["y"].is_output
    assert values["x"].returns and not values["x"].is_output
    assert model.node_count == 5


def test_a_node_depends_on_what_its_subgraphs_read():
    model = index(BRANCHING)
    first, choice = model.main.nodes
    assert sorted(names(choice.captures)) == ["c", "h", "w", "x"]
    assert (first.children, choice.parents) == ([choice], [first])


def test_sibling_scopes_keep_their_names_apart():
    model = index(BRANCHING)
    yes, no = model.find_node("choice").subgraphs
    assert (yes.attribute_name, no.attribute_name) == ("then_branch", "else_branch")
    assert yes.lookup("t") is not no.lookup("t")
    assert model.main.lookup("t") is None
    assert model.find_value("u").graph.parent is no
    assert names(model.main.walk()) == ["net", "yes", "no", "a", "b"]


def test_sites_lead_back_to_what_they_name():
    model = index(BRANCHING)
    for value in model.values():
        sites = [value.site, *value.returns, *(use.site for use in value.uses), *dict(value.declarations)]
        assert all(model.value_at(site) is value for site in sites)
    assert all(model.node_at(node.site) is node for node in model.nodes())


def test_a_subgraph_reads_the_outer_value_until_it_defines_its_own():
    model = index("""net (bool c, float x) => (float y) {
      y = If (c) <then_branch = g () => (float t) { x = Neg (x) t = Abs (x) }>
    }""")
    negation, absolute = model.main.nodes[0].subgraphs[0].nodes
    assert negation.inputs[0] is model.main.values["x"]
    assert absolute.inputs[0] is negation.outputs[0]


def test_undefined_and_repeated_names_are_kept():
    model = index("net (float x) => (float y, float lost) { y = Relu (x) y = Clip (gone, , x) }")
    first, second = model.main.nodes
    assert model.main.outputs == [first.outputs[0], None]
    assert model.main.redefined == [second.outputs[0]]
    assert second.input_names == ("gone", "", "x")
    assert second.inputs == (None, None, model.main.values["x"])


def test_sorting_leaves_out_a_cycle_and_what_follows_it():
    model = index(
        "net (float x) => (float y) { y = Neg (a) a = Add (b, e) b = Abs (a) e = Exp (d) d = Relu (x) }"
    )
    assert [node.op_type for node in model.main.sorted_nodes] == ["Relu", "Exp"]


def test_a_long_shuffled_chain_sorts():
    chain = [f"t{number}" for number in range(5000)]
    nodes = [helper.make_node("Relu", [before], [after]) for before, after in pairwise(chain)]
    random.Random(0).shuffle(nodes)
    assert [node.subject for node in Model(model_with(nodes=nodes)).main.sorted_nodes] == chain[1:]


def test_a_function_is_a_scope_of_its_own():
    model = index("""<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    net (float x) => (float y) { y = local.Twice (x) }
    <domain: "local", opset_import: ["" : 17]>
    Twice (a) => (b) { b = Add (a, x) }""")
    body = model.functions[model.main.nodes[0].function_key]
    assert body.nodes[0].inputs == (body.inputs[0], None)
    assert body.nodes[0].opset == 17


def test_every_form_of_constant_is_a_stored_tensor():
    model = index("""net () => () {
      a = Constant <value = float[1] {1.5}> () b = Constant <value_ints = [1, 2]> ()
      c = Constant <value_float = 0.5> () d = Constant <value_strings = ["x"]> ()
    }""")
    arrays = [numpy_helper.to_array(value.stored).tolist() for value in model.values()]
    assert arrays == [[1.5], [1, 2], 0.5, ["x"]]


def test_a_sparse_initializer_is_known_by_the_name_of_its_values():
    model = Model(model_with(sparse=[sparse_tensor([1], [2], [4])]))
    assert model.value_at(Site((MAIN,), Part.SPARSE_INITIALIZER, 0)) is model.main.values["w"]


def test_names_that_are_not_utf8_still_link():
    data = proto_of("net (float QQ) => (float y) { y = Relu (QQ) }").SerializeToString()
    model = Model(ModelProto.FromString(data.replace(b"QQ", b"\xff\xfe")))
    assert model.main.nodes[0].inputs[0] is model.find_value("\\xff\\xfe") is not None
