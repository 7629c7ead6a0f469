"""Declarations that contradict the graph, and who is blamed."""

import onnxruntime
import pytest

from lsp_server.model.index import Model
from lsp_server.rewrite.editor import Editor
from lsp_server.rules.fixer import RepairContext
from lsp_server.rules.shapes import dtype_mismatch
from lsp_server.shapes import infer
from tests.shapes.cases import check
from tests.shapes.oracle import build, ones_for


def test_a_node_is_blamed_when_a_later_one_needs_its_declared_dtype():
    document = check("""
    net (float16[1, n] x, int64[n] mask) => (float16[1, n] y) <float16[n] m, int64[1] front = {0}>
    {
      m = Cast <to = 1> (mask)    # error: dtype-mismatch "declared float16, which Mul 'y' needs too"
      row = Unsqueeze (m, front)
      y = Mul (x, row)
    }""")
    (finding,) = document.inference.findings
    repair = dtype_mismatch.fix(RepairContext(document.model, lambda: document.inference), finding.site)
    assert (repair.title, repair.safe) == ("Set 'to' of Cast 'm' to float16", False)
    repair.record(editor := Editor(document.model))
    mended = editor.finish()
    assert not infer(mended).findings
    onnxruntime.InferenceSession(mended.proto.SerializeToString())


@pytest.mark.parametrize(("name", "runs"), [("past", False), ("total", True)])
def test_one_name_for_two_sizes_makes_onnxruntime_reuse_a_buffer(name, runs):
    proto = build(f"""
    net (float[past] cache) => (y)
    <float[past] old, float[past] older, float[{name}] grown, float[{name}] soft>
    {{
      older = Neg (cache)
      old = Sigmoid (older)
      mean = ReduceMean (old)
      grown = Concat <axis = 0> (cache, mean)
      soft = Tanh (grown)
      y = ReduceSum (soft)
    }}""")
    findings = infer(Model(proto)).findings
    assert [(f.rule, f.subject) for f in findings] == ([] if runs else [("stale-value-info", "grown")])
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    feed = {"cache": ones_for(proto.graph.input[0], {"past": 3})}
    if runs:
        session.run(None, feed)
    else:
        with pytest.raises(Exception, match="re-use buffer"):
            session.run(None, feed)


def test_a_body_is_given_the_shapes_that_it_declares():
    check("""
    net (float[2] start, float[n, 2] rows) => (float[2] y)
    {
      y = Scan (start, rows) <num_scan_inputs = 1,    # warning: shape-mismatch "'row' is declared float32[]"
        body = step (float[k] sum, float row) => (float[2] next) { next = Add (sum, row) }>
    }""")


def test_stale_declarations_come_in_the_order_of_the_graph():
    """Many are folded into one finding, which lists the first few."""
    proto = build("""
    net (float[2] x) => (y) <float[3] a, float[4] b, float[2] c, float[3] d, float[4] e>
    { a = Neg (x) b = Neg (a) c = Neg (b) d = Neg (c) e = Neg (d) y = Neg (e) }""")
    assert [finding.subject for finding in infer(Model(proto)).findings] == [*"abde"]
