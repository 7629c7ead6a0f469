import pytest

from tests.support.models import save_model
from tests.support.terminal import run

_MODEL = """
net (float[batch, ?, 2] x) => (float[batch, ?, 3] y, int64[3, ?] found)
<float[2, 3] w = {1, 2, 3, 4, 5, 6}, int64 third = {2}>
{
  y = MatMul (x, w)
  found = NonZero (y)
  row = Gather <axis = 1> (y, third)
}"""


@pytest.fixture
def path(tmp_path):
    return save_model(tmp_path / "net.onnx", _MODEL)


def test_json_gives_expressions_and_explains_made_up_names(path):
    (model,) = run("shapes", path, "--format", "json").json["models"]
    assert model["tensors"]["y"] == {"dtype": "float32", "shape": ["batch", "x_dim1", 3]}
    assert model["tensors"]["found"] == {"dtype": "int64", "shape": [3, "nonzero_1"]}
    assert list(model["dims"]) == ["x_dim1", "nonzero_1"]
    assert model["conditions"] == {"x_dim1": ["x_dim1 is at least 3"]}
    assert (model["parameters"], model["macs"]) == (6, "6 * batch * x_dim1")


def test_text_shows_concrete_shapes_and_costs_for_pinned_dims(path):
    result = run("shapes", path, "--dim", "batch=2", "--dim", "x_dim1=5")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert "y float32[2, 5, 3] MatMul, 6 parameters, 60 MACs, output" in lines
    assert lines[-2:] == ["Parameters: 6", "Multiply-accumulates: 60"]


def test_a_fault_at_the_pinned_size_goes_to_stderr(path):
    result = run("shapes", path, "--dim", "x_dim1=2")
    assert result.status == 0
    assert "index 2 is out of range for size 2" in result.stderr


@pytest.mark.parametrize(
    ("name", "advice"), [("bacth", "Did you mean 'batch'?"), ("seq", "'batch' and 'x_dim1'")]
)
def test_a_name_that_is_no_dim_is_wrong_usage(path, name, advice):
    result = run("shapes", path, "--dim", f"{name}=1")
    assert (result.status, result.stdout) == (2, "")
    assert advice in result.stderr
