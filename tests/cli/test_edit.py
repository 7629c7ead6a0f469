"""`onnx-lsp edit`. Freeing an axis has its own tests in tests/rewrite/freeing."""

import numpy as np
import onnx
import pytest
from onnx import helper

from lsp_server.api import open_model
from lsp_server.base.errors import UsageError
from lsp_server.operations.editing import parse_shape
from lsp_server.rewrite.freeing.rows import computing, following
from tests.rewrite.oracle import feed_for, model_of, outputs_of
from tests.support.models import proto_of, with_header
from tests.support.terminal import run

NET = """net (float[batch, seq, 2] x) => (float[batch, seq, 3] y, float[batch, seq, 2] z)
<float[2, 3] w = {1, 2, 3, 4, 5, 6}, float[batch, seq, 3] h>
{
  [project] h = MatMul (x, w)  # The one weight.
  [clamp] y = Relu (h)
  [flip] z = Neg (x)
}"""
BRANCHES = """net (float[n, 2] x, bool c) => (float[n, 2] y) {
  h = Relu (x)
  y = If (c) <then_branch = a () => (float[n, 2] r) { r = Neg (h) },
              else_branch = b () => (float[n, 2] r) { r = Add (h, x) }>
}"""
CACHE = """net (float[n, past, 2] old, float[n, seq, 2] new, float[n, "past + seq", 2] mask)
  => (float[n, "past + seq", 2] all) { both = Concat <axis = 1> (old, new)  all = Mul (both, mask) }"""


@pytest.fixture
def edit(tmp_path):
    def edited(model, flags, status=0):
        onnx.save(proto_of(model) if isinstance(model, str) else model, tmp_path / "net.onnx")
        result = run("edit", tmp_path / "net.onnx", "-o", tmp_path / "out.onnx", *flags.split())
        assert result.status == status, result.stderr
        if status:
            assert not (tmp_path / "out.onnx").exists()
            return result.stderr
        onnx.checker.check_model(proto := onnx.load(tmp_path / "out.onnx"), full_check=True)
        assert "New warning" not in result.stdout
        return proto

    return edited


def declared(proto):
    entries = [*proto.graph.input, *proto.graph.output, *proto.graph.value_info]
    return {
        entry.name: [dim.dim_param or dim.dim_value for dim in entry.type.tensor_type.shape.dim]
        for entry in entries
    }


def test_renames_tensors_and_dims(edit):
    after = edit(NET, "--rename x=pixels --rename y=z --rename z=y --rename h=inner --rename batch=N")
    assert declared(after) == {
        "pixels": ["N", "seq", 2], "z": ["N", "seq", 3], "y": ["N", "seq", 2], "inner": ["N", "seq", 3]
    }  # fmt: skip
    x = feed_for(proto_of(NET), 3)["x"]
    np.testing.assert_equal(outputs_of(after, {"pixels": x}), outputs_of(proto_of(NET), {"x": x}))


def test_renames_inside_subgraphs_and_annotations(edit):
    before = proto_of(BRANCHES)
    before.graph.quantization_annotation.add(tensor_name="h").quant_parameter_tensor_names.add(value="x")
    after = edit(before, "--rename h=g --rename x=a --rename r=s --rename n=rows")
    expected = proto_of(
        BRANCHES.replace("h =", "g =").replace("brancg", "branch").replace("(h", "(g").replace("x", "a")
        .replace(" r", " s").replace("[n", "[rows")
    )  # fmt: skip
    expected.graph.quantization_annotation.add(tensor_name="g").quant_parameter_tensor_names.add(value="a")
    assert after == expected


@pytest.mark.parametrize(
    ("flags", "total"),
    [
        ("--rename past=cached", "cached + seq"),
        ("--dim seq=1", "past + 1"),
        ("--dim seq=1 --dim past=4", 5),
    ],
)
def test_a_dim_that_is_an_expression_follows(edit, flags, total):
    after = declared(edit(CACHE, flags))
    assert after["mask"] == after["all"] == ["n", total, 2]


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        ("--dim batch=4", [4, "seq"]),
        ("--shape x=4,7,2", [4, 7]),
        ("--shape x=[N,...]", ["N", "seq"]),
        ("--shape *=...,9,2", ["batch", 9]),
        ("--rename batch=N --dim N=2", [2, "seq"]),
    ],
)
def test_declared_shapes_follow_the_inputs(edit, flags, rows):
    assert declared(edit(NET, flags)) == {"x": [*rows, 2], "y": [*rows, 3], "z": [*rows, 2], "h": [*rows, 3]}


def test_a_pin_reaches_subgraphs_and_axes_without_a_name(edit):
    assert '"n"' not in str(edit(BRANCHES, "--dim n=3"))
    after = edit("net (float[?, 2] x) => (float[?, 2] y) { y = Neg (x) }", "--dim x_dim0=3")
    assert declared(after) == {"x": [3, 2], "y": [3, 2]}


def test_a_fixed_image_size_can_change(edit):
    text = "net (float[1, 1, 8, 8] x) => (float[1, 2, 6, 6] y) { y = Conv (x, w) }"
    before = model_of(text, w=(2, 1, 3, 3))
    assert declared(edit(before, "--shape x=1,1,10,12"))["y"] == [1, 2, 8, 10]
    assert declared(edit(before, "--shape x=1,1,h,w"))["y"] == [1, 2, "h - 2", "w - 2"]


def test_casts_stand_at_the_borders(edit):
    text = "net (float[n] x) => (float[n] y, float[n] z) { y = Neg (x)  z = Add (y, x) }"
    after = edit(text, "--dtype x=uint8 --dtype y=int64 --dtype z=float --rename x=pixels")
    y, z = outputs_of(after, {"pixels": np.array([3, 200], np.uint8)})
    assert (y.dtype, y.tolist(), z.dtype, z.tolist()) == (np.int64, [-3, -200], np.float32, [0, 0])
    assert [node.op_type for node in after.graph.node] == ["Cast", "Neg", "Add", "Cast"]


def test_a_dropped_output_takes_what_only_it_needed(edit):
    after = edit(NET, "--drop-output y")
    assert ([node.name for node in after.graph.node], list(after.graph.initializer)) == (["flip"], [])
    after = edit(NET, "--drop-output y --add-output h")
    assert [output.name for output in after.graph.output] == ["z", "h"]
    assert declared(after)["h"] == ["batch", "seq", 3]


def test_strips_what_the_exporter_recorded_and_keeps_what_callers_read(edit):
    before, path = proto_of(BRANCHES), "/home/ada/net.py"
    inner = before.graph.node[1].attribute[0]
    before.graph.initializer.append(helper.make_tensor("w", 1, [1], [1]))
    for part in (before.graph, before.graph.input[0], before.graph.initializer[0], inner.g.node[0]):
        part.doc_string = path
        part.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=path)
    before.doc_string = inner.doc_string = path
    helper.set_model_props(before, {"labels": "/m/09x0r", "about": f"From {path}", "win": r"C:\Users\ada\x"})
    after = edit(before, "--strip-metadata")
    assert b"ada" not in after.SerializeToString()
    assert [entry.key for entry in after.metadata_props] == ["labels"]


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("", 2, "Name an edit"),
        ("--rename x", 2, "'x' is not OLD=NEW"),
        ("--rename x=a --rename x=b", 2, "twice for 'x'"),
        ("--rename x=h", 1, "the model has such a tensor"),
        ("--rename x=a --rename y=a", 1, "several tensors"),
        ("--rename bach=n", 1, "Did you mean 'batch'?"),
        ("--rename clamp=n", 1, "is a node, not a tensor"),
        ("--rename batch=1", 1, "Pin it instead"),
        ("--dim bach=1", 2, "Did you mean 'batch'?"),
        ("--shape x=1,4,5", 1, "MatMul 'project' cannot multiply"),
        ("--shape x=1,,2", 2, "is not a shape"),
        ("--shape x=...,1,...", 2, "only one"),
        ("--shape y=1", 1, "no input 'y'"),
        ("--dtype x=flaot16", 2, "Did you mean 'float16'?"),
        ("--dtype h=float16", 1, "no input or output 'h'"),
        ("--add-output y", 1, "an output already"),
        ("--drop-output h", 1, "no output 'h'"),
        ("--drop-output y --drop-output z", 1, "no output left"),
    ],
)
def test_a_refusal_names_the_cause_and_writes_nothing(edit, flags, status, cause):
    assert cause in edit(NET, flags, status)


def test_a_text_model_keeps_its_layout_and_comments(tmp_path):
    (path := tmp_path / "net.onnxtxt").write_text(with_header(NET))
    result = run("edit", path, "-o", path, "--rename", "x=pixels", "--rename", "h=g", "--dim", "batch=1")
    assert "input  pixels: float32[1, seq, 2]  (was float32[batch, seq, 2])" in result.stdout
    expected = NET.replace("batch", "1").replace("x", "pixels").replace(" h", " g").replace("(h", "(g")
    assert path.read_text() == with_header(expected)
    assert run("edit", path, "-o", path, "--dtype", "y=float16", "--add-output", "g").status == 0
    assert "# The one weight." in path.read_text()


def test_a_text_model_loses_its_doc_string_and_keeps_its_comments(tmp_path):
    header = '<ir_version: 10, opset_import: ["" : 18]{}>\n'
    described = ', doc_string: "/home/ada/", metadata_props: ["pkg.a": "b", "labels": "c"]'
    (path := tmp_path / "net.onnxtxt").write_text(header.format(described) + NET)
    assert run("edit", path, "-o", path, "--strip-metadata").status == 0
    assert path.read_text() == header.format(', metadata_props: ["labels": "c"]') + NET


def test_the_python_api_makes_the_same_edits(tmp_path):
    onnx.save(proto_of(NET), tmp_path / "net.onnx")
    model = open_model(tmp_path / "net.onnx").edit_interface(
        rename={"x": "pixels"}, shapes={"x": [1, "t", 2]}, dtypes={"y": "float16"}, drop_outputs=["z"]
    )
    assert [model.type_of(each) for each in ("pixels", *model.outputs)] == [
        "float32[1, t, 2]",
        "float16[1, t, 3]",
    ]


BAKED = """net (float[1, seq, 6] x) => (float[1, seq, 2, 3] y) <int64[4] heads = {1, -1, 2, 3}>
{ y = Reshape (x, heads) }"""


def verified(tmp_path, text, flags):
    onnx.save(proto_of(text), tmp_path / "net.onnx")
    return run("edit", tmp_path / "net.onnx", "-o", tmp_path / "out.onnx", "--verify", *flags.split())


def test_verify_translates_names_dtypes_and_pins(tmp_path):
    flags = "--rename x=a --dtype x=int8 --dtype y=float16 --dim seq=3 --drop-output z --add-output h"
    result = verified(tmp_path, NET, flags)
    assert "Verified at batch=2, seq=3: outputs differ by at most 0\n" in result.stdout
    assert "Not verified: the original does not give 'h'" in result.stdout


@pytest.mark.parametrize("declared", ["1", "batch"])
def test_verify_compares_each_row(tmp_path, declared):
    result = verified(tmp_path, BAKED.replace("[1,", f"[{declared},"), "--shape x=batch,...")
    assert "Freed 'batch' in 1 node" in result.stdout
    assert "Verified at a batch of 3 rows, seq=5: outputs differ by at most 0\n" in result.stdout


def test_verify_names_a_dim_that_has_a_comma_in_full(tmp_path):
    text = 'net (float[1, "time, padded"] x) => (float[1, "time, padded"] y) { y = Relu (x) }'
    result = verified(tmp_path, text, "--shape x=batch,...")
    assert "Verified at a batch of 3 rows, time, padded=5:" in result.stdout


def test_verify_refuses_rows_that_mix(tmp_path, monkeypatch):
    monkeypatch.setitem(following._RULES, ("", "Softmax"), computing.aligned)
    text = "net (float[1, 6] x) => (float[1, 6] y) { y = Softmax <axis = 0> (x) }"
    result = verified(tmp_path, text, "--shape x=batch,6")
    assert "at a batch of 2 rows, the output 'y' differs" in result.stderr
    assert not (tmp_path / "out.onnx").exists()


def test_verify_says_when_no_feed_fits_both(tmp_path):
    result = verified(tmp_path, "net (float[1, 6] x) => (float[1, 6] y) { y = Neg (x) }", "--shape x=1,8")
    assert "Not verified: the result runs at" in result.stdout
    assert "Verified at" not in result.stdout


def test_a_tensor_takes_the_place_and_the_name_of_a_dropped_output(tmp_path):
    result = verified(tmp_path, NET, "--drop-output y --add-output h --rename h=y --dtype y=float64")
    assert result.status == 0, result.stderr
    assert "output y: float64[batch, seq, 3]\n" in result.stdout
    assert "Not verified: the original does not give 'y'" in result.stdout


def test_a_shape_may_use_the_new_name_of_a_dim(edit):
    assert declared(edit(NET, "--rename batch=rows --shape x=rows,4,2"))["y"] == ["rows", 4, 3]


def test_a_pattern_leaves_scalars_out(edit):
    after = edit("net (float[1, 4] x, float k) => (float[1, 4] y) { y = Mul (x, k) }", "--shape *=batch,...")
    assert declared(after) == {"x": ["batch", 4], "k": [], "y": ["batch", 4]}


def test_reads_shapes_as_people_write_them():
    assert parse_shape("[None, *, -1, past + 1, batch size]") == (None, None, None, "past + 1", "batch size")
    assert parse_shape([np.int64(2), -1, None, "n", ...]) == (2, None, None, "n", "...")
    with pytest.raises(UsageError, match="is not a shape"):
        parse_shape("batch 3 224 224")
