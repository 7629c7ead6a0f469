import json
import shutil
import sys
from pathlib import Path

import onnx
import pytest

from tests.support.models import save_model
from tests.support.terminal import run

EXAMPLES = Path(__file__).parents[2] / "examples" / "passes"
NET = """net (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}, float[1] spare = {0}> {
    h = Gemm <transB = 1> (x, w)  # The head.
    y = Softmax (h)
}"""
WRONG_PASS = """from lsp_server.api import pattern_pass
print("loading")
@pattern_pass
def wrong():
    return lambda op, x: op.Softmax(x), lambda op, x: op.Sigmoid(x)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(tmp_path / "net.onnx", NET)
    shutil.copytree(EXAMPLES, tmp_path / "mes exemples é")


def rewrite(*arguments, model="net.onnx"):
    return run("rewrite", model, "-o", "out.onnx", *arguments)


def operators(path="out.onnx"):
    return [node.op_type for node in onnx.load(path).graph.node]


def test_passes_apply_in_order_and_are_reported():
    result = rewrite("--pass", "remove-unused", "--pass", "lower", "--pass", "fuse", "--keep", "Gelu,Elu")
    assert (result.status, operators()) == (0, ["MatMul", "Softmax"])
    assert result.stdout.splitlines() == [
        "remove-unused: 1 initializer",
        "lower: 1 Gemm, 1 Softmax",
        "fuse: 1 Softmax",
        "",
        "                before     after",
        "opset               18        18",
        "nodes                2         2",
        "  Gemm               1         0",
        "  MatMul             0         1",
        "initializers         2         1",
        "functions            0         0",
        "weights       20 bytes  16 bytes",
        "",
        "Saved out.onnx",
    ]


def test_with_nothing_to_change_the_model_is_still_written():
    assert rewrite("--pass", "fuse").status == 0
    assert Path("out.onnx").read_bytes() == Path("net.onnx").read_bytes()


def test_in_place_with_a_map_of_names():
    result = run("rewrite", "net.onnx", "-o", "net.onnx", "--pass", "remove-unused", "--name-map", "map.json")
    assert result.status == 0 and len(onnx.load("net.onnx").graph.initializer) == 1
    tensors = {"x": "x", "w": "w", "spare": None, "h": "h", "y": "y"}
    assert json.loads(Path("map.json").read_text()) == {"version": 1, "tensors": tensors}


def test_a_text_model_keeps_its_comments():
    Path("net.onnxtxt").write_text(f'<ir_version: 8, opset_import: ["" : 17]>\n{NET}')
    assert (
        run("rewrite", "net.onnxtxt", "-o", "net.onnxtxt", "--pass", "lower", "--only", "Softmax").status == 0
    )
    text = Path("net.onnxtxt").read_text()
    assert "# The head." in text and "Softmax (" not in text


@pytest.mark.parametrize("passes", ["tidy.py", "tidy.json"])
def test_the_worked_example(passes):
    result = rewrite("--passes", f"mes exemples é/{passes}", "--verify", model="mes exemples é/net.onnxtxt")
    assert operators() == ["Gemm", "Concat", "MatMul", "Split"]
    assert "Verified at batch=2" in result.stdout and "Verified at batch=3" in result.stdout


def test_a_pass_of_a_file_can_be_picked_by_name():
    result = rewrite(
        "--passes", "mes exemples é/tidy.py", "--pass", "fold_scale", model="mes exemples é/net.onnxtxt"
    )
    assert result.stdout.startswith("fold-scale: 1 match\n\n")


def test_saving_passes_needs_no_model():
    assert run("rewrite", "--passes", "mes exemples é/tidy.py", "--save-passes", "saved.json").status == 0
    assert Path("saved.json").read_text() == (EXAMPLES / "tidy.json").read_text()


def test_a_pass_that_is_given_twice_is_saved_and_counted_once():
    given = ("--passes", "mes exemples é/tidy.py")
    once, twice = (run("rewrite", *given * count, "--save-passes", "saved.json") for count in (1, 2))
    assert (twice.status, twice.stdout) == (0, once.stdout)


def test_verifying_refuses_a_wrong_pass_and_writes_nothing():
    Path("wrong.py").write_text(WRONG_PASS)
    before = set(Path().iterdir())
    result = rewrite("--passes", "wrong.py", "--verify")
    assert (result.status, result.stdout) == (1, "")
    assert "Refused: at n=2, the output 'y' differs by up to" in result.stderr
    assert set(Path().iterdir()) == before


def test_verifying_without_onnxruntime(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    result = rewrite("--pass", "lower", "--verify")
    assert result.status == 1 and "onnx-lsp[verify]" in result.stderr


def test_skips_are_grouped_unless_explained():
    save_model(
        Path("net.onnx"), "net (float[2] x) => (float[2] y) { a = Relu (x) b = Relu (a) y = Relu (b) }"
    )
    assert "Relu 'a' and 2 more like it: `--keep` names Relu" in rewrite("--pass=lower", "--keep=Relu").stdout
    assert rewrite("--pass=lower", "--keep=Relu", "--explain").stdout.count("skipped") == 3


def test_a_pinned_dim_is_not_written_into_the_model():
    Path("fixed.py").write_text(WRONG_PASS.replace("op.Sigmoid(x)", "op.Reshape(op.Relu(x), x.shape)"))
    result = rewrite("--passes", "fixed.py", "--dim", "n=3")
    assert operators() == ["Gemm", "Softmax"] and "not made of known numbers" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name a pass"),
        (["--pass", "fusee"], "Did you mean 'fuse'"),
        (["--passes", "none.py"], "does not exist"),
        (["--pass", "fuse", "--opset", "3"], "must be from 7"),
        (["--pass", "fuse", "--name-map", "net.onnx"], "would be overwritten"),
        (["--pass", "fuse", "--save-passes", "saved.json"], "no file is given"),
    ],
)
def test_wrong_usage(arguments, message):
    result = rewrite(*arguments)
    assert result.status == 2 and message in result.stderr and not Path("out.onnx").exists()


@pytest.mark.parametrize("command", ["shapes", "graph", "tensor w", "rewrite -o out.onnx --pass lower"])
def test_every_command_refuses_a_dim_that_the_model_lacks(command):
    name, *others = command.split()
    result = run(name, "net.onnx", *others, "--dim", "N=2")
    assert (result.status, "Did you mean 'n'?" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--pass fuse --dim n=1", "--dim has no effect: it only applies to --verify"),
        ("--pass remove-unused --keep Gemm --last-node 0", "--keep and --last-node have no effect"),
        ("--opset 19 --only Gemm", "--only has no effect"),
        ("--pass lower --only Gemm --verify --dim n=1", None),
    ],
)
def test_a_flag_without_effect_says_so(arguments, message):
    result = rewrite(*arguments.split())
    assert result.status == 0 and (message in result.stderr if message else not result.stderr)


def test_flags_for_a_model_say_so_when_there_is_none():
    result = run("rewrite", "--passes", "mes exemples é/tidy.py", "--save-passes", "saved.json", "--verify")
    assert "--verify has no effect: no MODEL is given" in result.stderr


def test_a_downgrade_is_refused():
    result = rewrite("--opset", "13")
    assert result.status == 1 and "has opset 18" in result.stderr and not Path("out.onnx").exists()


def test_a_read_only_folder_is_refused_before_any_work(monkeypatch):
    # Permissions would not stop a test that runs as root.
    monkeypatch.setattr("os.access", lambda path, mode: not Path(path).is_dir())
    result = rewrite("--pass", "lower", "--verify")
    assert (result.status, result.stdout) == (1, "")
    assert "its folder is read-only" in result.stderr


@pytest.mark.parametrize("name", ["weights.bin", "link.json", "out.onnx.data", "net.onnx.bak"])
def test_a_name_map_replaces_neither_weights_nor_a_backup(name):
    model = onnx.load("net.onnx")
    for tensor in model.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))
    onnx.save(model, "net.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    shutil.copy("net.onnx", "net.onnx.bak")
    Path("link.json").symlink_to("weights.bin")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    result = rewrite("--pass", "remove-unused", "--name-map", name)
    assert result.status == 2
    assert "would be overwritten" in result.stderr
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before
