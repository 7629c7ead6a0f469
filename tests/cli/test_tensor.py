import numpy as np
import pytest

from tests.model.stored import encoded, model_with
from tests.support.models import save_model
from tests.support.terminal import run


@pytest.fixture
def model(tmp_path):
    return save_model(
        tmp_path / "modèle 1.ONNX",
        """net (float[batch, 2] x) => (float[batch, 2] y, int64[2] size)
        <float[2] bias = {0.5, -1.25}, int8[2] q = {-2, 4}, float scale = {0.5}> {
          real = DequantizeLinear (q, scale)
          [total] y = Sum (x, bias, real)
          size = Shape (y)
        }""",
    )


def tensors(*arguments):
    result = run("tensor", *arguments, "--format", "json")
    assert (result.status, result.stderr) == (0, "")
    return result.json["tensors"]


def test_text(model):
    lines = run("tensor", model, "bias").stdout.splitlines()
    assert lines[:3] == ["bias: float32[2]", "  Role        initializer", "  Size        2 elements, 8 bytes"]
    assert "  Statistics  min -1.25  max 0.5  mean -0.375  std 0.875  zeros 0%  NaN 0  Inf 0" in lines
    assert lines[-1] == "[ 0.5000, -1.2500]"


def test_json(model):
    bias, quantized, output, size = tensors(model, "bias", "q", "y", "size")
    assert (
        bias.items()
        >= {"name": "bias", "dtype": "float32", "shape": [2], "text": "[ 0.5000, -1.2500]"}.items()
    )
    assert (bias["statistics"]["min"], bias["consumers"]) == (-1.25, [{"op_type": "Sum", "name": "total"}])
    assert (quantized["quantization"]["scale"], quantized["real_text"]) == ("scale", "[-1.,  2.]")
    assert (output["shape"], output["text"], size["text"]) == (["batch", 2], None, "[batch, 2]")


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ([], "[ 0.500, -1.250]"),
        (["--precision", "1", "--sci-mode"], "[ 5.0e-01, -1.2e+00]"),
        (["--profile", "short"], "[ 0.50, -1.25]"),
        (["--linewidth", "5"], "[ 0.500,\n -1.250]"),
        (["--threshold", "1", "--edgeitems", "0"], "[...]"),
    ],
)
def test_flags_override_the_projects_settings(model, flags, text):
    (model.parent / "onnx-lsp.toml").write_text("[printing]\nprecision = 3\n")
    assert tensors(model, "bias", *flags)[0]["text"] == text


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("biass", "Did you mean 'bias'?"),
        ("total", "is a node, not a tensor. It makes 'y'"),
        ("??", "lists them"),
    ],
)
def test_a_wrong_name_gets_advice(model, name, advice):
    result = run("tensor", model, name)
    assert (result.status, result.stdout) == (1, "")
    assert advice in result.stderr


def test_a_negative_option_is_wrong_usage(model):
    assert run("tensor", model, "bias", "--precision=-1").status == 2


def test_missing_data_fails_after_showing_what_is_known(tmp_path):
    path = save_model(tmp_path / "net.onnx", model_with(encoded(np.float32([1]), "w", "external", tmp_path)))
    (tmp_path / "w.bin").unlink()
    result = run("tensor", path, "w")
    assert result.status == 1
    assert "externally, in w.bin" in result.stdout
    assert "'w.bin': it does not exist" in result.stderr
