import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

from tests.support.models import proto_of, save_model, with_header
from tests.support.terminal import run

NET = "net (float[N, 64] x) => (float[N, 64] y) {\n  y = MatMul (x, w)\n}\n"


def test_prints_text_that_onnx_parses_without_the_weights(tmp_path):
    proto = proto_of(NET)
    proto.graph.initializer.append(numpy_helper.from_array(np.ones((64, 64), np.float32), "w"))
    result = run("show", save_model(tmp_path / "net.onnx", proto))
    assert result.status == 0
    assert 'float[64, 64] w = ["location": "(not shown)"]' in result.stdout
    assert onnx.parser.parse_model(result.stdout).graph.node == proto.graph.node


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_crlf_read_alike(tmp_path, encoding):
    path = tmp_path / "nét.ONNXTXT"
    path.write_bytes(with_header(NET).replace("\n", "\r\n").encode(encoding))
    assert run("show", path).stdout == run("show", save_model(tmp_path / "net.onnx", NET)).stdout


def test_refuses_a_file_that_is_no_model(tmp_path):
    (tmp_path / "net.onnx").write_text("<html>")
    result = run("show", tmp_path / "net.onnx")
    assert (result.status, result.stdout) == (1, "")
    assert "net.onnx" in result.stderr
