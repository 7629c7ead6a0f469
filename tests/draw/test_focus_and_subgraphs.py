import pytest

from lsp_server.base.errors import OnnxLspError
from lsp_server.operations.drawing import drawer_of
from tests.support.drawings import box_names, drawn
from tests.support.models import document_of

DIAMOND = """
net (float[2] x, float[2] z) => (float[2] y)
{
  a = Relu (x)
  [left] b = Exp (a)
  c = Abs (a)
  d = Add (b, z)
  e = Mul (d, c)
  y = Tanh (e)
}
"""
NESTED = """
net (bool flag, float[2] x) => (float[2] y)
{
  h = Relu (x)
  [choice] y = If (flag) <
    then_branch = yes () => (float[2] a) { a = Exp (h) },
    else_branch = no () => (float[2] b) {
      b = If (flag) <
        then_branch = p () => (float[2] c) { c = Abs (x) },
        else_branch = q () => (float[2] d) { d = Neg (x) }
      >
    }
  >
}
"""


@pytest.mark.parametrize(
    ("focus", "nodes"),
    [
        ({"targets": "d"}, {"a", "left", "d"}),
        ({"sources": "b"}, {"d", "e", "y"}),
        ({"sources": "left"}, {"left", "d", "e", "y"}),
        ({"sources": ["z", "c"], "targets": "e"}, {"d", "e"}),
        ({"sources": "a", "targets": "d"}, {"left", "d"}),
        ({"sources": "c", "targets": "d"}, set()),
        ({"around": "left", "steps": 1}, {"a", "left", "d"}),
        ({"around": "z", "steps": 0}, {"d"}),
    ],
)
def test_focus(focus, nodes):
    assert {box.name for box in drawn(DIAMOND, **focus).view.boxes if box.node} == nodes


def test_a_focus_shows_the_tensors_on_its_border():
    assert [box.name for box in drawn(DIAMOND, around="d", steps=0).view.boxes if not box.node] == [
        "b",
        "z",
        "d",
    ]


def test_every_body_is_a_graph_of_its_own():
    assert list(drawer_of(document_of(NESTED)).graph_names.values()) == [
        "",
        "choice/then_branch",
        "choice/else_branch",
        "choice/else_branch/b/then_branch",
        "choice/else_branch/b/else_branch",
    ]
    assert box_names(drawn(NESTED, graph="choice/then_branch")) == ["h", "a", "a"]
    assert box_names(drawn(NESTED, graph="q")) == ["x", "d", "d"]


def test_what_a_body_reads_from_outside_is_an_edge_to_its_node():
    edges = drawn(NESTED).view.edges
    assert {edge.source.name for edge in edges if edge.target.name == "choice"} == {"flag", "h", "x"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph": "choice/then"}, "Did you mean 'choice/then_branch'"),
        ({"around": "flags"}, "Did you mean 'flag'"),
    ],
)
def test_unknown_names_are_refused(options, message):
    with pytest.raises(OnnxLspError, match=message):
        drawn(NESTED, **options)
