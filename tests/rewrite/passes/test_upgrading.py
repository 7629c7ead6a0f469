import numpy as np
import pytest

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.operations.rewriting import rewrite
from tests.rewrite.oracle import document_for, model_of, rewritten

SAME = "?, ?, ?, ?"
# The opset, the nodes, and the shape of their result.
CASES = [
    (7, "y = Upsample <scales = [1.0, 1.0, 2.0, 1.5]> (x)", SAME),
    (9, 'y = Upsample <mode = "linear"> (x, grow)', SAME),
    (10, "y = Resize (x, grow)", SAME),
    (10, "y = Resize (x, shrink)", SAME),
    (7, "y = BatchNormalization <spatial = 1> (x, c, c, c, c)", SAME),
    (9, "y = Slice <starts = [1, 0], ends = [9, 2]> (x)", SAME),
    (9, "y, i = TopK <k = 2> (x)", SAME),
    (9, "y = Scatter <axis = 1> (x, index, update)", SAME),
    (10, "y = Pad <pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5> (x)", SAME),
    (10, "y = Clip <min = -0.5> (x)", SAME),
    (10, "y = Dropout <ratio = 0.3> (x)", SAME),
    (11, "y = Softmax (x)", SAME),
    (11, "y = LogSoftmax <axis = 3> (x)", SAME),
    (11, "y = Hardmax <axis = 2> (x)", SAME),
    (11, "t = Unsqueeze <axes = [0]> (x)  y = Squeeze <axes = [0]> (t)", SAME),
    (11, "y, z = Split <axis = 1> (x)", SAME),
    (11, "y, z = Split <axis = 1, split = [1, 3]> (x)", SAME),
    (11, "y = ReduceSum <axes = [1, 2], keepdims = 0> (x)", "?, ?"),
    (13, "y = ReduceMax <axes = [-1]> (x)", SAME),
    (10, "y = RoiAlign <output_height = 2> (x, boxes, owners)", SAME),
    (16, 'y = GridSample <mode = "bicubic"> (x, grid)', SAME),
    (17, "y = DFT (x)", SAME),
]


@pytest.mark.parametrize(("opset", "nodes", "shape"), CASES, ids=[case[1] for case in CASES])
def test_changed_operators_keep_their_meaning(opset, nodes, shape):
    weights = {"c": (4,), "update": (1, 1, 1, 1), "index": [[[[2]]]], "owners": [0], "grid": (2, 2, 2, 2)}
    weights |= {"grow": np.float32([1, 1, 1.5, 2]), "shrink": np.float32([1, 1, 0.6, 0.5])}
    weights |= {"boxes": np.float32([[0, 0, 2, 3]])}
    model = model_of(f"net (float[2, 4, 5, 2] x) => (float[{shape}] y) {{ {nodes} }}", opset, **weights)
    for target in (target for target in (10, 11, 13, 18, 21) if target > opset):
        assert rewritten(model, opset=target).model.opsets[""] == target


def test_float16_bounds_of_clip():
    source = "net (float16[n] x) => (float16[n] y) { y = Clip <min = 0.0, max = 3.402823e38> (x) }"
    assert len(rewritten(source, at=10, opset=13).node("Clip").inputs) == 2


def test_broadcasting_by_attribute():
    source = "net (float[n, 4, 3] x) => (float[n, 4, 3] y) { y = Add <broadcast = 1, axis = 1> (x, c) }"
    shift = np.float32([1, 2, 3, 4])
    rewritten(model_of(source, 6, c=shift), opset=13, oracle=lambda _, feed: [feed["x"] + shift[:, None]])


def test_all_else_is_kept():
    proto = model_of("net (float[n, 3] x) => (float[n, 3] y) { [soft] t = Softmax (x) y = Relu (t) }", 11)
    unknown_field = b"\xf8\x07\x01"
    proto.graph.node[1].MergeFromString(unknown_field)
    first, second = rewritten(proto, opset=17).proto.graph.node
    assert (first.name, first.op_type) == ("soft", "Softmax")
    assert second.SerializeToString().endswith(unknown_field)


def test_functions_and_subgraphs_follow():
    source = """<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
    net (float[n, 3] x, bool flag) => (float[n, 1] y) {
        y = If (flag) <
            then_branch = a () => (float[n, 1] p) { p = local.Average (x) },
            else_branch = b () => (float[n, 1] q) { q = ReduceMax <axes = [1]> (x) }
        >
    }
    <domain: "local", opset_import: ["" : 17]> Average (x) => (y) { y = ReduceMean <axes = [1]> (x) }"""
    proto = rewritten(source, opset=21).proto
    assert (proto.ir_version, proto.functions[0].opset_import[0].version) == (10, 21)


def test_weights_that_had_to_be_inputs_no_longer_are():
    source = """<ir_version: 3, opset_import: ["" : 8]>
    net (float[n, 3] x, float[3] w) => (float[n, 3] y) { y = Mul (x, w) }"""
    assert [entry.name for entry in rewritten(model_of(source, w=(3,)), opset=13).proto.graph.input] == ["x"]


def test_an_optional_input_may_be_left_out_before_a_required_one():
    source = """net (float[1, 3, 2] x) => (float[1, 3, 2] y) {
        y = Scan <num_scan_inputs = 1, body = b (float[2] p) => (float[2] q) { q = Neg (p) }> ("", x)
    }"""
    with pytest.raises(OnnxLspError, match="lost their batch axis"):
        rewrite(document_for(source, 8), [], opset=13)


def test_refusals():
    source = "net (float[n, 3] x) => (float[n, 3] y) { y = BatchNormalization <spatial = 0> (x, c, c, c, c) }"
    document = document_for(model_of(source, 8, c=(3,)))
    with pytest.raises(OnnxLspError, match="Cannot upgrade BatchNormalization 'y' to opset 13"):
        rewrite(document, [], opset=13)
    with pytest.raises(UsageError, match="must be from 7"):
        rewrite(document, [], opset=1000)
    with pytest.raises(OnnxLspError, match="cannot be downgraded to 7"):
        rewrite(document, [], opset=7)
