"""What fuzzing has found, each cut down to its cause."""

import io
import zipfile

import numpy as np
import pytest
from onnx import AttributeProto, defs

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import Settings
from lsp_server.document.model_document import open_document
from lsp_server.execution.array_files import read_arrays
from lsp_server.operations.fixing import fix_all
from lsp_server.operations.rewriting import rewrite
from lsp_server.rewrite.editor import Editor
from tests.support.models import document_of, proto_of, save_model
from tests.support.terminal import run


def reasons_for_skipping(document, pass_name):
    (report,) = rewrite(document, [pass_name]).reports
    return " ".join(skip.reason for skip in report.skipped)


def test_a_gemm_without_an_opset_is_skipped():
    document = document_of("""<ir_version: 10, opset_import: ["other" : 1]>
        net (float[2, 2] x) => (float[2, 2] y) { y = Gemm (x, x) }""")
    assert "opset does not have this operator" in reasons_for_skipping(document, "gemm-to-matmul")


@pytest.mark.skipif(not defs.has("Pack"), reason="needs an onnx that has Pack")
def test_a_node_whose_body_onnx_refuses_to_build_is_skipped():
    text = "net (uint8[4] x) => (uint8[?] y) { y = Pack <radix = 3, group_size = -1> (x) }"
    assert "ONNX cannot build its body" in reasons_for_skipping(document_of(text, opset=29), "lower")


def test_a_graph_in_an_attribute_of_another_type_is_left_as_it_is(tmp_path):
    proto = proto_of("""net (bool flag, float[2] x) => (float[2] y) {
        dead = Neg (x)
        y = If (flag) <
          then_branch = yes () => (float[2] a) { a = Relu (x) },
          else_branch = no () => (float[2] b) { unread = Abs (x)  b = Relu (x) }
        > }""")
    mislabelled = proto.graph.node[1].attribute[0]
    mislabelled.type = AttributeProto.TYPE_PROTO
    document = open_document(save_model(tmp_path / "net.onnx", proto), Settings())
    (node,) = rewrite(document, ["remove-unused"]).after.model.proto.graph.node
    assert node.attribute[0] == mislabelled
    assert len(node.attribute[1].g.node) == 1


def test_a_fix_keeps_a_denotation_that_is_not_utf8(tmp_path):
    proto = proto_of("net (float[2] x) => (float[2] y) <float[3] h> { h = Relu (x)  y = Neg (h) }")
    declared = proto.graph.value_info[0].type
    declared.denotation = declared.tensor_type.shape.dim[0].denotation = "TEXT"
    (tmp_path / "net.onnx").write_bytes(proto.SerializeToString().replace(b"TEXT", b"TEX\xff"))
    fixed = fix_all(open_document(tmp_path / "net.onnx", Settings()), unsafe=True)
    assert fixed.applied == {"stale-value-info": 1}
    assert fixed.document.model.proto.graph.value_info[0].type.denotation == r"TEX\xff"


def test_a_function_whose_signature_is_not_utf8_is_not_changed(tmp_path):
    proto = proto_of("""<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        net (float[2] x) => (float[2] y) { y = local.f (x, x) }
        <domain: "local", opset_import: ["" : 18]> f (a, TEXT) => (b) { b = Add (a, TEXT) }""")
    (tmp_path / "net.onnx").write_bytes(proto.SerializeToString().replace(b"TEXT", b"TEX\xff"))
    editor = Editor(model := open_document(tmp_path / "net.onnx", Settings()).model)
    editor.rename_tensor(model.graphs[(0,)].inputs[0], "renamed")
    with pytest.raises(OnnxLspError, match="not UTF-8"):
        editor.finish()


def archive(method=zipfile.ZIP_STORED, name="x.npy", content=b"\x93NUMPY" + bytes(200)):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as opened:
        opened.writestr(zipfile.ZipInfo(name), content, method)
    return packed.getvalue()


def npy(header):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header


DAMAGED_ARRAYS = {
    "lzma": archive(zipfile.ZIP_LZMA)[:44] + b"\xff" + archive(zipfile.ZIP_LZMA)[45:],
    "unknown method": archive().replace(b"\x14\0\0\0\0\0", b"\x14\0\0\0\x63\0"),
    "encrypted": archive().replace(b"\x14\0\0\0\0\0", b"\x14\0\x01\0\0\0"),
    "open header": npy(b"{'descr': ("),
    "huge axis": npy(b"{'descr': '<f4', 'fortran_order': False, 'shape': (%d,)}" % 10**30),
    "empty elements": npy(b"{'descr': '|V0', 'fortran_order': False, 'shape': (%d,)}" % 10**12),
    "no array": archive(name="notes", content=b"text"),
}


@pytest.mark.parametrize("name", DAMAGED_ARRAYS)
def test_a_damaged_file_of_arrays_is_refused(tmp_path, name):
    (tmp_path / "feed.npz").write_bytes(DAMAGED_ARRAYS[name])
    with pytest.raises(OnnxLspError, match=r"'feed\.npz'"):
        read_arrays(tmp_path / "feed.npz", [], "input")


def test_an_archive_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "feed.npz", x=np.zeros(1000))
    monkeypatch.setattr("lsp_server.execution.array_files._MOST_UNPACKED_BYTES", 1024)
    with pytest.raises(OnnxLspError, match="unpacks to more than"):
        read_arrays(tmp_path / "feed.npz", [], "input")


@pytest.mark.parametrize(
    ("flag", "argument", "cause"),
    [
        ("--rename", "x=caf\udce9", "not valid UTF-8"),
        ("--shape", "x=caf\udce9", "not valid UTF-8"),
        ("--shape", "x=" + "9" * 5000, "is no size or name"),
    ],
    ids=["name", "dim", "size"],
)
def test_an_edit_that_a_model_cannot_hold_is_wrong_usage(tmp_path, flag, argument, cause):
    model = save_model(tmp_path / "net.onnx", "net (float[n] x) => (float[n] y) { y = Relu (x) }")
    result = run("edit", model, flag, argument, "-o", model)
    assert result.status == 2 and cause in result.stderr
