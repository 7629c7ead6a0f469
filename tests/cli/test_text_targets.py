"""Saving to the text formats, which every command and the Python API do in one way."""

import codecs
import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from lsp_server.api import open_model
from tests.rewrite.oracle import assert_close, feed_for, model_of, outputs_of
from tests.support.terminal import run

pytestmark = pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")

NET = "net (float[n, 32] x) => (float[n, m] y) { h = Gemm <transB = 1> (x, w)  y = Relu (h) }"
TEXT = """<ir_version: 8, opset_import: ["" : 17]>
net (float[n, 2] x) => (float[n, 2] y) <float[1] spare = {0}> {
    h = Neg (x)  # Café.
    y = Relu (h)
}
"""
WRITERS = [("convert",), ("extract",), ("rewrite", "--pass", "remove-unused")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text_with_side_file(rows=32):
    proto = model_of(NET, w=(rows, 32))
    onnx.save(proto, "net.onnx")
    assert run("convert", "net.onnx", "-o", "net.onnxtxt").status == 0
    return proto


def add_comment():
    Path("net.onnxtxt").write_text("# Mine.\n" + Path("net.onnxtxt").read_text())


def assert_computes(path, proto):
    feed = feed_for(proto, 3)
    assert_close(outputs_of(onnx.load(path), feed), outputs_of(proto, feed))


@pytest.mark.parametrize("rows", [32, 10_000])
def test_a_text_in_another_folder_takes_its_weights_along(rows):
    proto = text_with_side_file(rows)
    add_comment()
    os.mkdir("out")
    result = run("rewrite", "net.onnxtxt", "-o", "out/net.onnxtxt", "--pass", "remove-unused")
    assert "printed as text: comments" in result.stderr
    assert Path("out/net.onnxtxt.data").exists() == (rows == 10_000)
    assert_computes("out/net.onnxtxt", proto)


def test_large_new_weights_replace_the_side_file_of_a_text():
    proto = text_with_side_file(10_000)
    assert run("rewrite", "net.onnxtxt", "-o", "net.onnxtxt", "--pass", "gemm-to-matmul").status == 0
    assert sorted(os.listdir()) == ["net.onnx", "net.onnxtxt", "net.onnxtxt.data"]
    assert Path("net.onnxtxt").stat().st_size < 1000
    assert_computes("net.onnxtxt", proto)


def test_the_backup_of_a_text_gets_its_own_side_file_when_the_weights_change():
    proto = text_with_side_file(10_000)
    saved = open_model("net.onnxtxt").rewrite("gemm-to-matmul").save("net.onnxtxt", backup=True)
    assert (saved.side_file.name, saved.backup_side_file.name) == ("net.onnxtxt.data", "net.onnxtxt.bak.data")
    assert_computes("net.onnxtxt", proto)
    os.replace(saved.backup, "net.onnxtxt")
    assert_computes("net.onnxtxt", proto)


def test_the_backup_of_a_text_keeps_its_side_file():
    proto = text_with_side_file()
    open_model("net.onnxtxt").save("net.onnxtxt", backup=True)
    open_model("net.onnxtxt").save("net.onnxtxt", external=False)
    os.replace("net.onnxtxt.bak", "net.onnxtxt")
    assert_computes("net.onnxtxt", proto)


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (b"", "latin-1")]
)
def test_a_text_rewritten_in_place_keeps_its_encoding(mark, encoding):
    Path("net.onnxtxt").write_bytes(mark + TEXT.replace("\n", "\r\n").encode(encoding))
    assert run("rewrite", "net.onnxtxt", "-o", "net.onnxtxt", "--pass", "lower").status == 0
    data = Path("net.onnxtxt").read_bytes()
    assert data.startswith(mark + "<".encode(encoding))
    assert "# Café.\r\n".encode(encoding) in data
    assert "Max".encode(encoding) in data


def test_the_api_keeps_comments_through_several_edits():
    Path("net.onnxtxt").write_text(TEXT, encoding="utf-8")
    open_model("net.onnxtxt").fix().rewrite("lower").save("net.onnxtxt")
    text = Path("net.onnxtxt").read_text(encoding="utf-8")
    assert ("# Café." in text, "spare" in text, "Max" in text) == (True, False, True)


@pytest.mark.parametrize(
    ("text", "status"), [(TEXT, 1), (TEXT.replace("h = Neg (x)  # Café.", '["#1"] h = Neg (x)'), 0)]
)
def test_a_text_is_not_printed_over_its_own_comments(text, status):
    Path("net.onnxtxt").write_text(text, encoding="utf-8")
    result = run("extract", "net.onnxtxt", "-o", "net.onnxtxt", "--to", "h")
    assert result.status == status
    assert (Path("net.onnxtxt").read_text(encoding="utf-8") == text) == bool(status)


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("name", ["out.onnxtxt", "out.json", "out.textproto"])
def test_every_loss_gets_a_note(command, name):
    proto = model_of(NET, w=np.ones((2, 32), np.float32))
    proto.graph.node[0].doc_string = "The head."
    unknown_field = b"\xf8\x07\x05"
    Path("net.onnx").write_bytes(proto.SerializeToString() + unknown_field)
    result = run(*command, "net.onnx", "-o", name)
    assert "fields of a newer ONNX" in result.stderr
    assert ("doc strings" in result.stderr) == name.endswith(".onnxtxt")
