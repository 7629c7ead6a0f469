"""What fuzzing has found, each cut down to its cause."""

import pytest
from onnx import AttributeProto, defs

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import Settings
from lsp_server.document.model_document import open_document
from lsp_server.operations.fixing import fix_all
from lsp_server.operations.rewriting import rewrite
from lsp_server.rewrite.editor import Editor
from tests.support.models import document_of, proto_of, save_model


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
