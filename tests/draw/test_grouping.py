import random

import pytest
from onnx import helper

from lsp_server.draw import DrawOptions
from lsp_server.draw.groups import units_of
from lsp_server.operations.drawing import drawer_of
from tests.support.drawings import (
    TIMES,
    assert_acyclic,
    box_names,
    card_texts,
    chain,
    closed_groups,
    document_of_nodes,
    drawn,
    open_names,
)


def layers(count, parts=("attention", "mlp"), size=8):
    names = [f"/layers.{n}/{part}/Relu_{at}" for n in range(count) for part in parts for at in range(size)]
    return document_of_nodes(chain(["/Relu", *names]))


def tangle(seed, count, scopes):
    """Nodes that read near and far, in modules that have nothing to do with the flow."""
    chance, nodes, tensors = random.Random(seed), [], ["x"]
    for index in range(count):
        scope = "/".join(chance.choice("abc") for _ in range(chance.randint(0, scopes)))
        inputs = [chance.choice(tensors[-3:]), chance.choice(tensors)]
        nodes.append(helper.make_node("Add", inputs, [f"t{index}"], f"{scope}/n{index}" if scope else ""))
        tensors.append(f"t{index}")
    return document_of_nodes(nodes)


def test_a_small_model_is_drawn_whole():
    assert not closed_groups(drawn(layers(2, size=5)))


def test_repeated_layers_open_as_one_stack_that_says_what_a_layer_is_made_of():
    drawing = drawn(layers(30, size=3))
    assert box_names(drawing) == ["x", "/Relu", "layers.0..layers.29", "t180"]
    assert card_texts(drawing)["layers.0..layers.29"] == f"30 {TIMES} layers + 6 {TIMES} Relu 180 nodes"


def test_opening_a_module_opens_those_around_it_and_closing_wins():
    model, stack = layers(60), "layers.0..layers.59"
    assert open_names(drawn(model, open="layers.3/mlp")) == {stack, "layers.3", "layers.3/mlp"}
    first_ten = {f"layers.{n}" for n in range(10)}
    assert open_names(drawn(model, open="layers.?", close="layers.[")) == {stack, *first_ten}
    assert not open_names(drawn(model, open="layers.3/mlp", close="layers.3"))


def test_a_wildcard_means_the_layers_and_not_their_stack():
    drawing = drawn(layers(4), open="layers.0..layers.3", close="layers.*")
    assert box_names(drawing)[2:-1] == [f"layers.{n}" for n in range(4)]


def test_what_a_module_computes_between_two_modules_is_one_box():
    parts = [("/encoder/", 20), ("/", 8), ("/decoder/", 21)]
    model = document_of_nodes(chain([f"{scope}n{at}" for scope, count in parts for at in range(count)]))
    assert box_names(drawn(model))[1:-1] == ["encoder", "between-encoder-and-decoder", "decoder"]


def test_a_view_stays_bounded_and_favours_the_latest_request():
    drawing = drawn(layers(60), open=["*", "layers.59/mlp"])
    assert 250 < len(drawing.view.boxes) <= 300
    assert drawing.crowded_out and "layers.59/mlp" in open_names(drawing)


def test_a_module_that_is_called_twice_gets_two_boxes():
    model = document_of_nodes(chain(["/a/1", "/a/2", "/b/1", "/b/2", "/a/3", "/a/4"]))
    assert box_names(drawn(model, close="*")) == ["x", "a", "b", "a#2", "t5"]


def test_modules_that_are_only_stored_interleaved_stay_whole():
    nodes = [
        helper.make_node("Relu", [source], [name], f"/{name[0]}/{name}")
        for source, name in [("x", "a1"), ("x", "b1"), ("a1", "a2"), ("b1", "b2")]
    ]
    model = document_of_nodes([*nodes, helper.make_node("Add", ["a2", "b2"], ["y"], "/Add")])
    assert sorted(group.name for group in closed_groups(drawn(model, close="*"))) == ["a", "b"]


def test_a_node_inserted_into_a_module_joins_it():
    model = document_of_nodes(chain(["/Relu", "/a/1", "inserted", "/a/2"]))
    assert box_names(drawn(model, close="a")) == ["x", "/Relu", "a", "t3"]


def test_a_graph_in_which_nothing_is_recognised_is_plain_nodes():
    assert not closed_groups(drawn(document_of_nodes(chain([""] * 200))))


def test_sections_end_where_one_tensor_crosses():
    nodes, x = [], "x"
    for block in range(64):
        for step in range(5):
            nodes.append(
                helper.make_node("Abs", [f"h{block}_{step - 1}" if step else x], [f"h{block}_{step}"])
            )
        nodes.append(helper.make_node("Add", [x, f"h{block}_4"], [x := f"out{block}"]))
    sections = closed_groups(drawn(document_of_nodes(nodes)))
    assert [(each.title, each.units[-1].name) for each in sections] == [
        ("Part 1 of 3", "out19"),
        ("Part 2 of 3", "out39"),
        ("Part 3 of 3", "out63"),
    ]


@pytest.mark.parametrize("scopes", [0, 1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_no_choice_of_open_groups_makes_a_cycle_or_loses_a_node(seed, scopes):
    drawer = drawer_of(tangle(seed, 400, scopes))
    names = list(drawer.structure(DrawOptions()).tree.groups)
    for count in (0, 3, 30):
        drawing = drawer.draw(DrawOptions(open=tuple(random.Random(seed).choices(names, k=count))))
        assert_acyclic(drawing)
        assert len(drawing.view.boxes) <= 300
        assert sum(bool(unit.node) for box in drawing.view.boxes for unit in units_of(box)) == 400


@pytest.mark.parametrize("name", ["", "/layers.{layer}/Relu_{index}", "/all/n{index}"])
def test_a_long_chain_opens_at_a_readable_size(name):
    drawing = drawn(document_of_nodes(chain([name.format(layer=n // 10, index=n) for n in range(12_000)])))
    assert 10 <= len(drawing.view.boxes) <= 150


def test_many_inputs_and_outputs_are_bundled():
    inputs = [f"past.{n}.{kind}" for n in range(400) for kind in ("key", "value")]
    nodes = [helper.make_node("Relu", [name], [f"new_{name}"]) for name in inputs]
    drawing = drawn(document_of_nodes(nodes, inputs, [node.output[0] for node in nodes]))
    assert card_texts(drawing)["inputs/past.*.key"] == "past.*.key + 400 tensors float32[2]"
    assert len(drawing.view.boxes) <= 150


def test_a_long_edge_becomes_a_row_that_names_its_tensor():
    model = document_of_nodes([*chain([""] * 20), helper.make_node("Add", ["t19", "t0"], ["y"], "join")])
    drawing = drawn(model)
    assert card_texts(drawing)["join"] == "Add join from t0"
    assert ("t0", "join") not in [(edge.source.name, edge.target.name) for edge in drawing.view.edges]


def test_a_tensor_that_is_read_everywhere_keeps_only_its_near_edges():
    nodes = [helper.make_node("Add", [f"h{n - 1}" if n else "x", "mask"], [f"h{n}"]) for n in range(8)]
    drawing = drawn(document_of_nodes(nodes, inputs=("x", "mask")))
    assert [edge.target.name for edge in drawing.view.edges if edge.source.name == "mask"] == ["h0", "h1"]
    assert card_texts(drawing)["h6"] == "Add h6 from mask"
