"""A Python file is read, and fixed, in the encoding that it declares."""

import pytest

from tests.support.models import save_model
from tests.support.terminal import run

CODE = """# -*- coding: {encoding} -*-
import numpy, onnxruntime
onnxruntime.InferenceSession("{word}.onnx").run(None, {{"{key}": numpy.ones(2, numpy.float32)}})
"""


@pytest.mark.parametrize(("encoding", "word"), [("latin-1", "entrée"), ("cp1251", "вход"), ("gbk", "输入")])
def test_a_declared_encoding_is_read_and_kept(tmp_path, encoding, word):
    save_model(
        tmp_path / f"{word}.onnx", f'net (float[2] "{word}") => (float[2] y) {{ y = Relu ("{word}") }}'
    )
    script = tmp_path / "main.py"
    script.write_bytes(CODE.format(encoding=encoding, word=word, key=f"{word}s").encode(encoding))
    assert run("check", script, "--fix", "--unsafe-fixes", "--format", "json").json["diagnostics"] == []
    assert script.read_bytes() == CODE.format(encoding=encoding, word=word, key=word).encode(encoding)


@pytest.mark.parametrize("encoding", ["no-such-thing", "hex", "idna"])
def test_a_declaration_that_names_no_usable_encoding_is_passed_over(tmp_path, encoding):
    (tmp_path / "main.py").write_bytes(CODE.format(encoding=encoding, word="é", key="x").encode())
    (diagnostic,) = run("check", tmp_path / "main.py", "--format", "json").json["diagnostics"]
    assert "'é.onnx'" in diagnostic["message"]
