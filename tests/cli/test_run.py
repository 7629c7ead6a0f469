import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.models import save_model
from tests.support.terminal import run

NET = "net (float[n] x) => (float[n] y) <float k = {@}> { [scale] h = Mul (x, k)  [log] y = Log (h) }"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "mes modèles").mkdir()
    monkeypatch.chdir(folder)
    save_model(Path("net.onnx"), NET.replace("@", "2"))
    save_model(Path("wrong.onnx"), NET.replace("@", "3"))
    np.savez("feed.npz", x=np.array([0.5, 1, 4e4], np.float32))


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_run_prints_the_outputs_and_saves_them():
    result = run("run", "net.onnx", "--inputs", "feed.npz", "--precision", 2, "--save", "out.npz")
    assert (
        result.status == 0 and "y: float32[3]" in result.stdout and "[ 0.00,  0.69, 11.29]" in result.stdout
    )
    assert "h  reaches 8e+04  in 'scale'" in result.stdout
    assert dict(np.load("out.npz"))["y"] == pytest.approx(np.log([1, 2, 8e4]))


def test_run_as_json():
    np.save("bad.npy", np.array([-1, 0, 0.5], np.float32))
    found = strict(
        run("run", "net.onnx", "--inputs=bad.npy", "--tensor=y", "--tensor=k", "--format=json").stdout
    )
    y, k = found["tensors"]
    assert [y[key] for key in ("dtype", "shape", "min", "nan", "inf")] == ["float32", [3], 0, 1, 1]
    assert (k["text"], found["first_non_finite"]["node"], found["failure"]) == ("2.", "log", None)


@pytest.mark.parametrize(
    "command",
    ["run @", "profile @", "drift @ @", "rewrite @ --pass simplify --verify -o out.onnx"],
)
def test_a_size_past_a_proven_bound_names_the_bound(command):
    save_model(
        Path("short.onnx"),
        """net (float[n] x) => (float[n] y) <float[4] table = {1, 2, 3, 4}, int64[1] zero = {0}> {
        size = Shape (x)  places = Slice (table, zero, size)  same = Identity (x)
        y = Add (same, places) }""",
    )
    words = command.replace("@", "short.onnx").split()
    assert run(*words, "--dim", "n=4").status == 0
    result = run(*words, "--dim", "n=6")
    assert result.status == 1 and "the model runs only when n is at most 4" in result.stderr


def test_a_failure_exits_1():
    save_model(Path("pick.onnx"), "net (float[2] x, int64[1] i) => (float[1] y) { [pick] y = Gather (x, i) }")
    np.savez("far.npz", x=np.ones(2, np.float32), i=np.array([5]))
    result = run("run", "pick.onnx", "--inputs", "far.npz", "--format", "json")
    assert (result.status, result.json["failure"]["node"]) == (1, "pick") and "= [5]" in result.stderr
    drawn = run("graph", "pick.onnx", "--inputs", "far.npz", "--colour", "range")
    assert drawn.status == 1 and "= [5]" in drawn.stderr and "Gather" in drawn.stdout


def test_expected_values_name_the_first_tensor_that_differs():
    assert run("run", "net.onnx", "--inputs", "feed.npz", "--all", "--save", "all.npz").status == 0
    assert run("run", "net.onnx", "--inputs", "feed.npz", "--expect", "all.npz").status == 0
    result = run("run", "wrong.onnx", "--inputs", "feed.npz", "--expect", "all.npz")
    assert result.status == 1 and "The first, 'h', has an SQNR of 6.0 dB" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--inputs", "net.onnx"], 1, "not an .npz or .npy file"),
        (["--inputs", "."], 1, "holds no test data"),
        (["--inputs", "gone.npz"], 2, "does not exist"),
        (["--tensor", "scale"], 1, "is a node, not a tensor"),
        (["--inputs", "feed.npz", "--save", "feed.npz"], 2, "would overwrite"),
        (["--save", "net.onnx"], 2, "writes an .npz file"),
    ],
)
def test_bad_arguments(arguments, status, message):
    result = run("run", "net.onnx", *arguments)
    assert result.status == status and message in result.stderr


def test_drift_names_the_cause_and_not_what_follows():
    found = strict(run("drift", "net.onnx", "wrong.onnx", "--inputs", "feed.npz", "--format", "json").stdout)
    assert [(each["node"], each["tensor"]) for each in found["culprits"]] == [("scale", "h")]
    assert found["outputs"][0]["max_abs"] == pytest.approx(np.log(1.5), 1e-4)


@pytest.mark.parametrize("limit", ["--max-abs=0.1", "--min-sqnr=40"])
def test_drift_fails_on_a_limit(limit):
    result = run("drift", "net.onnx", "wrong.onnx", "--inputs", "feed.npz", limit)
    assert (
        result.status == 1 and "The output 'y'" in result.stderr and "Mul  scale    6.0 dB" in result.stdout
    )


def test_equal_models_agree_even_if_they_are_random():
    save_model(
        Path("noise.onnx"), "net (float[n] x) => (float[n] y) { r = RandomNormalLike (x)  y = Add (x, r) }"
    )
    result = run("drift", "noise.onnx", "noise.onnx", "--max-abs=0", "--format=json")
    assert (result.status, strict(result.stdout)["culprits"]) == (0, [])


def test_models_with_other_inputs_are_refused():
    save_model(Path("two.onnx"), "net (float[n] x, float[n] z) => (float[n] y) { y = Add (x, z) }")
    assert "the candidate has 'x' and 'z'" in run("drift", "net.onnx", "two.onnx").stderr
