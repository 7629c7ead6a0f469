import numpy as np
import pytest
from onnx import numpy_helper

from lsp_server.execution.timing import _runs_in
from tests.support.models import proto_of, save_model, with_header
from tests.support.terminal import run

RESIDUAL = """net (float[1, 16, 8, 8] x) => (float[1, 16, 8, 8] y)
{
  ["/a/Conv"] c1 = Conv <pads = [1, 1, 1, 1]> (x, w)
  ["/a/Relu"] r1 = Relu (c1)
  ["/b/Conv"] c2 = Conv <pads = [1, 1, 1, 1]> (r1, w)
  ["/b/Add"] sum = Add (c2, r1)
  ["/b/Relu"] r2 = Relu (sum)
  ["/c/Conv"] y = Conv <pads = [1, 1, 1, 1]> (r2, w)
}"""
UNNAMED = """net (float[n, 4] x, bool flag) => (float[n, 4] y) <int64 times = {3}>
{
  s = Sigmoid (x)
  silu = Mul (x, s)
  y = Loop (times, "", silu) <body = step (int64 i, bool on, float[n, 4] a) => (bool still, float[n, 4] b) {
    still = Identity (on)
    ["it's \\"quoted\\""] b = Sin (a)
  }>
}"""
CALLING = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
net (float[4] x) => (float[4] y) { [first] h = local.wave (x)  [second] y = local.wave (h) }
<domain: "local", opset_import: ["" : 18]>
wave (a) => (c) { b = Sin (a)  c = Cos (b) }"""


def profiled(path, *flags):
    result = run("profile", path, "--format", "json", "--threads", "1", *flags)
    assert result.status == 0, result.stderr
    return result.json


def fusions(profile):
    return {tuple(kernel["nodes"]) for kernel in profile["kernels"] if not kernel["added"]}


def test_fused_kernels_are_mapped_back_and_summed(tmp_path):
    proto = proto_of(RESIDUAL)
    proto.graph.initializer.append(numpy_helper.from_array(np.ones((16, 16, 3, 3), np.float32), "w"))
    profile = profiled(save_model(tmp_path / "net.onnx", proto))
    times = [kernel["ms"] for kernel in profile["kernels"]]
    assert times == sorted(times, reverse=True)
    assert profile["unmapped_ms"] == 0
    # Whether the Add joins its Conv depends on the processor.
    assert {("/a/Conv", "/a/Relu"), ("/c/Conv",)} <= fusions(profile)
    assert sorted(name for names in fusions(profile) for name in names if "/b/" in name) == [
        "/b/Add",
        "/b/Conv",
        "/b/Relu",
    ]
    assert all(len({name[:2] for name in names}) == 1 for names in fusions(profile))
    for rows in (profile["kernels"], profile["modules"], profile["operators"]):
        assert sum(row["ms"] for row in rows) == pytest.approx(profile["total_ms"], abs=0.01)


def test_unnamed_nodes_and_bodies_of_a_text_model(tmp_path):
    (path := tmp_path / "net.onnxtxt").write_text(with_header(UNNAMED))
    profile = profiled(path, "--dim", "n=3")
    assert {("s", "silu"), ("y",), ('it\'s "quoted"',)} <= fusions(profile)
    assert (profile["unmapped_ms"], profile["inputs"]) == (0, "made-up inputs (n=3)")


def test_a_function_counts_for_its_call(tmp_path):
    profile = profiled(save_model(tmp_path / "net.onnx", CALLING))
    assert sorted((kernel["nodes"], kernel["op_type"]) for kernel in profile["kernels"]) == [
        (["first"], "Cos"), (["first"], "Sin"), (["second"], "Cos"), (["second"], "Sin"),
    ]  # fmt: skip
    assert "local function" in profile["notes"][-1]


def test_a_loop_s_own_time_leaves_out_its_body():
    def kernel(name, op_type, start, length):
        return {
            "cat": "Node",
            "name": f"{name}_kernel_time",
            "ts": start,
            "dur": length,
            "args": {"op_name": op_type},
        }

    events = [
        kernel("a", "Abs", 0, 5),
        kernel("b", "Sin", 11, 3),
        kernel("b", "Sin", 15, 4),
        kernel("l", "Loop", 10, 10),
    ]
    (times,), _ = _runs_in([*events, {"cat": "Session", "name": "model_run"}])
    assert times == {("a", "Abs"): 5, ("b", "Sin"): 7, ("l", "Loop"): 3}


def test_text_has_three_tables(tmp_path):
    path = save_model(tmp_path / "net.onnx", UNNAMED.replace("s = Sigmoid", '["/act/Sigmoid"] s = Sigmoid'))
    text = run("profile", path, "--top", "20").stdout
    assert [line for line in text.splitlines() if line.startswith("By")] == [
        "By kernel",
        "By module",
        "By operator",
    ]
    assert "QuickGelu '/act/Sigmoid' (from Sigmoid and Mul)" in text


def test_a_wrong_feed_is_refused(tmp_path):
    np.savez(feed := tmp_path / "feed.npz", x=np.ones((2, 5), np.float32), flag=np.array(True))
    result = run("profile", save_model(tmp_path / "net.onnx", UNNAMED), "--inputs", feed)
    assert (result.status, result.stdout) == (1, "")
    assert "'x'" in result.stderr
