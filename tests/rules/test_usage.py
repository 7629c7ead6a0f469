import pytest

from tests.rules.oracle import check_against_runtime, verdicts
from tests.support.models import proto_of

CASES = {
    "uses in nested subgraphs count": """net (float[2] x, bool c, int64 n) => (float[2] y)
    <float[2] w = {1, 2}> {
      h = Neg (x)
      y = If (c) <
        then_branch = a () => (float[2] o) {
          o = Loop (n, "", x) <body = b (int64 i, bool go, float[2] s) => (bool go, float[2] t)
            { t = Add (h, w) }>
        },
        else_branch = e () => (float[2] p) <float[2] spare = {1, 2}> {  # warning: unused-initializer
          lost = Tanh (x)  # warning: dead-node
          p = Relu (x)
        }>
    }""",
    "being an output is a use": "net (float[2] x) => (float[2] x, float[2] w) <float[2] w = {1, 2}> { }",
    "one used output keeps a node alive": """net (float[4] x) => (float[2] y) {
      y, rest = Split <num_outputs = 2> (x)
    }""",
    "a dead branch stops at a live node": """net (float[2] x) => (float[2] y, float[2] z)
    <float[2] w = {1, 2}> {
      h = Relu (x)
      y = Neg (h)
      z = Neg (x)
      a = Add (h, w)
      b = Add (a, z)
      c = Add (a, b)  # warning: dead-node "of 2 nodes before it"
    }""",
    "leftovers of exporters are hints": """net (float[n] x) => (float[n] y) {
      one = Constant <value = int64 {0}> ()
      size = Shape (x)
      first = Gather (size, one)  # hint: dead-node
      half = Constant <value = float {0.5}> ()  # hint: dead-node
      y = Relu (x)
    }""",
    "a slip in a name is one fault": """net (float[2] pixel_values) => (float[2] y)
    <float[2] weight = {1, 2}> {
      hidden = Relu (pixel_value)  # error: undefined-input "'pixel_values'?"
      shifted = Neg (Hidden)  # error: undefined-input "'hidden'?"
      scaled = Mul (shifted, weights)  # error: undefined-input "'weight'?"
      y = Add (scaled, weights)
    }""",
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    check_against_runtime(CASES[name])


def test_a_quantization_annotation_is_a_use():
    proto = proto_of("net (float[2] x) => (float[2] y) <float scale = {1}> { y = Relu (x) }")
    assert verdicts(proto) == [("warning", "unused-initializer")]
    annotation = proto.graph.quantization_annotation.add(tensor_name="y")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    assert verdicts(proto) == []
