"""A node that repeats an earlier one takes its result, unless anything that it depends on differs."""

import pytest

from lsp_server.model.index import Model
from lsp_server.shapes import infer, walk
from tests.shapes.cases import check
from tests.support.models import proto_of


def test_repeated_layers_are_inferred_once(monkeypatch):
    asked, infer_node = [], walk.infer_node
    monkeypatch.setattr(walk, "infer_node", lambda call: asked.append(call.node) or infer_node(call))
    layers = " ".join(f"h{n + 1} = Relu (h{n})" for n in range(20))
    model = Model(proto_of(f"net (float[n, 3] h0) => (float[n, 3] h20) {{ {layers} }}"))
    assert str(infer(model).type_of(model.main.outputs[0])) == "float32[n, 3]"
    assert len(asked) <= 2


@pytest.mark.parametrize(
    "body",
    [
        """a = Transpose <perm = [0, 2, 1]> (x)    # shape: float32[2, 4, 3]
           y = Transpose <perm = [1, 0, 2]> (x)    # shape: float32[3, 2, 4]""",
        """a = NonZero (x)    # shape: int64[3, nonzero_1]
           y = NonZero (x)    # shape: int64[3, nonzero_2]""",
        """a = MatMul (x, x)    # error: shape-mismatch
           y = MatMul (x, x)    # error: shape-mismatch""",
        """a = Softmax <axis = 0> (x)    # shape: float32[2, 3, 4]
           y = Softmax <axis = 3> (x)    # error: shape-mismatch""",
        """a = Split <axis = 2, num_outputs = 1> (x)       # shape: float32[2, 3, 4]
           b, y = Split <axis = 2, num_outputs = 2> (x)    # shape: float32[2, 3, 2] | float32[2, 3, 2]""",
    ],
)
def test_each_node_keeps_its_own_attributes_names_and_faults(body):
    check(f"net (float[2, 3, 4] x) => (y) {{\n{body}\n}}")


def test_what_was_learnt_in_between_counts():
    check("""
    net (float[n] x, float[8] table) => (y)
    <int64[1] zero = {0}, int64[1] eight = {8}>
    {
      before = Slice (x, zero, eight)    # shape: float32[min(n, 8)]
      length = Shape (x)
      start = Slice (table, zero, length)
      same = SequenceConstruct (start, x)
      stacked = ConcatFromSequence <axis = 0, new_axis = 1> (same)
      y = Slice (x, zero, eight)         # shape: float32[n]
    }""")


def test_long_lists_with_the_same_extremes_are_told_apart():
    first, second = (", ".join(map(str, sizes)) for sizes in ([1] * 129 + [2], [2] + [1] * 129))
    names = [[f"{letter}{n}" for n in range(130)] for letter in "ab"]
    model = Model(
        proto_of(f"""
        net (float[131] x) => (a0, b0) <int64[130] first = {{{first}}}, int64[130] second = {{{second}}}>
        {{
          {", ".join(names[0])} = Split (x, first)
          {", ".join(names[1])} = Split (x, second)
        }}""")
    )
    assert [infer(model).type_of(value).shape for value in model.main.outputs] == [(1,), (2,)]
