import codecs
import json

import onnx
import pytest

from lsp_server.base.errors import OnnxLspError
from lsp_server.model.saving import replace_text
from tests.support.models import save_model, with_header
from tests.support.terminal import run

FAULTY = "net (float[2] x, float spare) => (float[2] y)\n<float idle = {1}>\n{ y = Neg (x) } # café\n"
CLEAN = "net (float[2] pixels) => (float[2] y) { y = Neg (pixels) }"
SCRIPT = """# café
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("net.onnx")
session.run(None, {"pixel": np.zeros(2, np.float32)})
"""


def test_a_binary_model_is_fixed_and_backed_up(tmp_path):
    path = save_model(tmp_path / "net.onnx", FAULTY)
    original = path.read_bytes()
    result = run("check", "--fix", "--format=json", tmp_path)
    assert [found["rule"] for found in result.json["diagnostics"]] == ["unused-input"]
    assert "fixed 1 unused-initializer. The old model is kept as net.onnx.bak" in result.stderr
    assert "--unsafe-fixes would fix 1 more" in result.stderr
    assert (tmp_path / "net.onnx.bak").read_bytes() == original
    assert run("check", "--unsafe-fixes", "--format=json", tmp_path).json["diagnostics"] == []
    assert len(onnx.load(path).graph.input) == 1


@pytest.mark.parametrize(("rounds", "count"), [(1, 2), (10, 0)])
def test_fixing_says_when_its_rounds_run_out(tmp_path, monkeypatch, rounds, count):
    for package in ("operations", "workspace"):
        monkeypatch.setattr(f"lsp_server.{package}.fixing.MOST_ROUNDS", rounds)
    save_model(tmp_path / "net.onnx", CLEAN)
    save_model(tmp_path / "other.onnx", FAULTY)
    (tmp_path / "use.py").write_bytes(SCRIPT.encode())
    assert run("check", "--unsafe-fixes", tmp_path).stderr.count("Another run may fix more") == count


def test_a_file_with_nothing_to_fix_is_not_touched(tmp_path):
    before = save_model(tmp_path / "net.onnx", CLEAN).stat()
    (tmp_path / "broken.onnx").write_bytes(b"\x08")
    assert run("check", "--unsafe-fixes", tmp_path).status == 1
    assert (tmp_path / "net.onnx").stat().st_mtime_ns == before.st_mtime_ns
    assert len(list(tmp_path.iterdir())) == 2


def test_a_model_that_a_script_only_names_is_not_changed(tmp_path):
    original = save_model(tmp_path / "net.onnx", FAULTY).read_bytes()
    (tmp_path / "use.py").write_bytes(SCRIPT.encode())
    assert "unused-initializer" in run("check", "--fix", tmp_path / "use.py").stdout
    assert (tmp_path / "net.onnx").read_bytes() == original


each_encoding = pytest.mark.parametrize(
    ("mark", "encoding"),
    [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_BE, "utf-16-be"), (b"", "latin-1")],
)


@each_encoding
def test_a_text_model_keeps_its_encoding_and_line_ends(tmp_path, mark, encoding):
    text, path = with_header(FAULTY).replace("\n", "\r\n"), tmp_path / "NET.ONNXTXT"
    path.write_bytes(mark + text.encode(encoding))
    run("check", "--fix", path)
    assert path.read_bytes() == mark + text.replace("<float idle = {1}>\r\n", "").encode(encoding)


@each_encoding
def test_a_python_file_keeps_its_encoding_and_line_ends(tmp_path, mark, encoding):
    save_model(tmp_path / "net.onnx", CLEAN)
    text, path = SCRIPT.replace("\n", "\r\n"), tmp_path / "use.py"
    path.write_bytes(mark + text.encode(encoding))
    assert run("check", "--unsafe-fixes", tmp_path).status == 0
    assert path.read_bytes() == mark + text.replace('"pixel"', '"pixels"').encode(encoding)


def test_a_notebook_keeps_its_layout(tmp_path):
    save_model(tmp_path / "net.onnx", CLEAN)
    lines = SCRIPT.splitlines(keepends=True)
    parts = [("code", lines[:3]), ("markdown", ["pixel"]), ("code", lines[3:])]
    notebook = {"cells": [{"cell_type": kind, "source": source} for kind, source in parts], "nbformat": 4}
    content = json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"
    (path := tmp_path / "use.ipynb").write_bytes(content.encode())
    assert run("check", "--unsafe-fixes", tmp_path).status == 0
    assert path.read_bytes() == content.replace('\\"pixel\\"', '\\"pixels\\"').encode()


def test_a_text_that_changed_or_would_be_garbled_is_refused(tmp_path):
    (path := tmp_path / "use.py").write_bytes(b"# caf\xe9\n")
    with pytest.raises(OnnxLspError, match="changed"):
        replace_text(path, "other", "new")
    with pytest.raises(OnnxLspError, match="garble"):
        replace_text(path, "# caf\ufffd\n", "# caf\ufffd\nx = 'ü'")
    assert path.read_bytes() == b"# caf\xe9\n"


def test_a_fix_that_cannot_be_written_exits_1(tmp_path, monkeypatch):
    original = save_model(tmp_path / "net.onnx", FAULTY).read_bytes()
    # Permissions would not stop a test that runs as root.
    monkeypatch.setattr("os.access", lambda path, mode: False)
    result = run("check", "--fix", tmp_path / "net.onnx")
    assert (result.status, "not fixed." in result.stderr) == (1, True)
    assert (tmp_path / "net.onnx").read_bytes() == original
