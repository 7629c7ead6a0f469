import shutil

import pydot
import pytest

from tests.support.models import save_model
from tests.support.terminal import run

MODEL = """
net (bool flag, float[batch] x) => (float[batch] y)
{
  ["/stem/Relu"] h = Relu (x)
  ["/stem/Abs"] g = Abs (h)
  ["/If"] y = If (flag) <
    then_branch = yes () => (float[batch] a) { a = Cosh (g) },
    else_branch = no () => (float[batch] b) { b = Sinh (g) }
  >
}
"""


@pytest.fixture
def model(tmp_path):
    return save_model(tmp_path / "net é.onnx", MODEL)


def test_dot_goes_to_stdout(model):
    result = run("graph", model, "--dim", "batch=7")
    assert (result.status, result.stderr) == (0, "")
    assert len(pydot.graph_from_dot_data(result.stdout)[0].get_edges()) == 5
    assert "float32[7]" in result.stdout


def test_flags_reach_the_drawing(model):
    assert "2 nodes" in run("graph", model, "--close", "stem").stdout
    assert "Abs" not in run("graph", model, "--upstream", "h").stdout
    assert "Cosh" in run("graph", model, "--graph", "If/then_branch").stdout
    assert "module  stem  (2 nodes)" in run("graph", model, "--list").stdout


def test_every_graph_gets_a_file(model, tmp_path):
    assert run("graph", model, "--all-graphs", "-o", tmp_path / "net.dot").status == 0
    assert sorted(path.name for path in tmp_path.glob("*.dot")) == [
        "net.1-If-then_branch.dot",
        "net.2-If-else_branch.dot",
        "net.dot",
    ]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize(("name", "start"), [("net.svg", b"<?xml"), ("net.PNG", b"\x89PNG")])
def test_pictures(model, tmp_path, name, start):
    assert run("graph", model, "-o", tmp_path / name).status == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_without_graphviz_it_says_how_to_get_it(model, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = run("graph", model, "-o", tmp_path / "net.svg")
    assert result.status == 1 and "install graphviz" in result.stderr
    assert not (tmp_path / "net.svg").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "net.onnx"], ".dot, .svg or .png"),
        (["--open", "stme"], "Did you mean 'stem'"),
        (["--around", "nothing"], "no tensor or node 'nothing'"),
        (["--graph", "nothing", "--list"], "not allowed with"),
        (["--steps", "-1"], "at least 0"),
    ],
)
def test_wrong_usage(model, arguments, message):
    result = run("graph", model, *arguments)
    assert result.status == 2 and message in result.stderr


def test_a_flag_without_effect_says_so(model, tmp_path):
    assert "--steps has no effect" in run("graph", model, "--steps", "0").stderr
    assert "--output has no effect" in run("graph", model, "--list", "-o", tmp_path / "net.dot").stderr


def test_a_timeout_without_a_run_is_said_to_be_idle(model):
    assert "--timeout has no effect" in run("graph", model, "--timeout", "5").stderr


def test_a_pinned_dim_holds_for_both_sides_of_a_comparison(tmp_path, model):
    old = save_model(tmp_path / "old.onnx", MODEL.replace("Abs (h)", "Neg (h)"))
    drawn = run("graph", model, "--since", old, "--dim", "batch=7", "--open", "*").stdout
    assert "Neg" in drawn
    assert "batch" not in drawn
