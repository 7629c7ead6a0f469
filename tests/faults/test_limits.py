"""Past a limit the answer is clear and takes little memory, in every command."""

import json
import os
import sys

import pytest

from tests.faults import oversized
from tests.faults.capped import run_capped
from tests.support.terminal import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory, pipes and links")

COMMANDS = [
    "check {}",
    "shapes {}",
    "tensor {} w",
    "show {}",
    "graph {}",
    "diff plain.onnx {}",
    "rewrite {} -o out.onnx --pass lower --pass fuse --pass remove-unused --opset 21",
    "extract {} -o out.onnx --to y",
    "convert {} -o out.onnxtxt",
]
LOADING = 'import onnxruntime\nsession = onnxruntime.InferenceSession("plain.onnx")\n'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "plain.onnx").write_bytes(oversized.binary("y = Tile (x, w)"))
    return tmp_path


def capped_on(folder, name, content, commands=COMMANDS):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return run_capped(folder, [command.format(name) for command in commands])


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("empty nodes", "1,000,000 nodes"),
        ("empty attributes", "1,000,000 AttributeProto records"),
        ("attributes spread over nodes", "1,000,000 AttributeProto records"),
        ("attributes of one node", "1,000 attributes on one node"),
        ("empty node inputs", "4,000,000 inputs and outputs of nodes"),
        ("empty initializers", "1,000,000 TensorProto records"),
        ("empty functions", "100,000 subgraphs and functions"),
        ("domains", "1,000 imported domains"),
        ("empty subgraphs", "1,000,000 GraphProto records"),
        ("dims of an input", "4,000,000 declared dims"),
    ],
)
def test_a_flood_of_records_is_refused(folder, name, limit):
    (checked,) = capped_on(folder, "model.onnx", oversized.FLOODS[name](), COMMANDS[:1])
    assert f"[limit-exceeded] The model has more than {limit}" in checked.stdout


@pytest.mark.parametrize("name", ["attributes of one node", "deep subgraphs"])
def test_every_command_refuses_what_check_does(folder, name):
    checked, *others = capped_on(folder, "model.onnx", oversized.FLOODS[name]())
    for result in others:
        assert (result.status, result.stdout) == (1, "")
        assert "which is onnx-lsp's limit" in result.stderr
        assert result.stderr.removeprefix("onnx-lsp: ") in checked.stdout
    assert not list(folder.glob("out.*"))


def test_every_command_answers_on_enormous_sizes(folder):
    names = [f"{name.replace(' ', '-')}.onnx" for name in oversized.MODELS]
    for name, build in zip(names, oversized.MODELS.values(), strict=True):
        (folder / name).write_bytes(build())
    commands = [command.format(name) for name in names for command in COMMANDS]
    for command, result in zip(commands, run_capped(folder, commands), strict=True):
        assert result.status in (0, 1), command
        assert 0 < len(result.stdout + result.stderr) < 1_000_000, command


@pytest.mark.parametrize(
    ("name", "checked", "lowered"),
    [
        ("call tree", "Shape inference stopped", "would have more than 1,000,000 nodes"),
        ("call chain", "Shape inference stopped", "more than 48 levels of nested calls"),
        ("recursion", "[recursive-function]", "its function calls itself"),
        ("deep loops", "Shape inference stopped", None),
    ],
)
def test_calls_and_loops_that_multiply_are_cut_short(folder, name, checked, lowered):
    commands = ["check {}", "rewrite {} -o out.onnx --pass lower --explain"][: 2 if lowered else 1]
    results = capped_on(folder, "model.onnx", oversized.MULTIPLYING[name](), commands)
    for result, part in zip(results, [checked, lowered], strict=False):
        assert part in result.stdout + result.stderr


TEXTS = {
    "nodes.onnxtxt": (lambda: oversized.text("a = b ()\n" * 3_000_000), "1,000,000 nodes"),
    "graphs.onnxtxt": (lambda: oversized.text("a = If (c) <then_branch = g () => () {" * 5000), "30 levels"),
    "types.onnxtxt": (lambda: oversized.text("", inputs="seq(" * 100_000), "30 levels"),
    "nodes.json": (lambda: '{"graph": {"node": [' + "{}," * 20_000_000 + "{}]}}", "4,000,000 entries"),
    "deep.json": (lambda: "[" * 100_000, "is not a model"),
    "deep.textproto": (lambda: "graph {" + "node { attribute { g {" * 5000, "is not a model"),
    "dense.py": (lambda: LOADING + "a=1\n" * 1_000_000, "1,000,000 characters of code"),
    "long.py": (lambda: LOADING + "#" * 5_000_000, "larger than 4.0 MiB"),
    "runs.py": (lambda: LOADING + "session.run(None, {})\n" * 30_000, "only its first part is checked"),
    "deep.py": (
        lambda: LOADING + "session.run(None, {})\n" + "(" * 200_000 + ")" * 200_000,
        "[missing-input]",
    ),
    "deep.ipynb": (lambda: "[" * 100_000, "Cannot read the notebook"),
    "dense.ipynb": (
        lambda: json.dumps({"cells": [{"cell_type": "code", "source": LOADING + "a=1\n" * 900_000}]}),
        "1,000,000 characters of code",
    ),
}


@pytest.mark.parametrize("name", TEXTS)
def test_huge_or_deep_text_gets_a_message(folder, name):
    build, part = TEXTS[name]
    (checked,) = capped_on(folder, name, build(), COMMANDS[:1])
    assert part in checked.stdout


ODD_FILES = {
    "it is a pipe": lambda path: os.mkfifo(path),
    "or a device": lambda path: path.symlink_to(os.devnull),
    "its links form a loop": lambda path: path.symlink_to(path.name),
    "a link to a file that does not exist": lambda path: path.symlink_to("gone"),
}


@pytest.mark.parametrize("cause", ODD_FILES)
def test_what_is_no_regular_file_gets_a_message(folder, cause):
    models, others = ["a.onnx", "a.onnxtxt", "a.json"], ["a.py", "a.ipynb"]
    for name in (*models, *others, "passes.json", "side.bin", "onnx-lsp.toml", ".gitignore"):
        ODD_FILES[cause](folder / name)
    side = oversized.binary("y = Add (x, far)", 'float[2] far = ["location": "side.bin"]')
    (folder / "side.onnx").write_bytes(side)
    commands = [command.format(name) for name in models for command in COMMANDS]
    commands += [f"check {name}" for name in (".", "side.onnx", *others)]
    commands += ["convert side.onnx -o out.onnx", "rewrite plain.onnx -o out.onnx --passes passes.json"]
    for command, result in zip(commands, run_capped(folder, commands), strict=True):
        assert cause in result.stdout + result.stderr, command


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_that_may_not_be_read_gets_a_message(folder, monkeypatch, command):
    locked = folder / "locked.onnx"
    locked.write_bytes((folder / "plain.onnx").read_bytes())
    really_open = type(locked).open

    # Permissions do not bind the superuser, who runs the tests in most containers.
    def open_unless_locked(path, *arguments, **options):
        if path == locked:
            raise PermissionError(13, "Permission denied")
        return really_open(path, *arguments, **options)

    monkeypatch.setattr(type(locked), "open", open_unless_locked)
    monkeypatch.chdir(folder)
    result = run(*command.format(locked.name).split())
    assert result.status == 1
    assert "Cannot read 'locked.onnx': permission denied" in result.stdout + result.stderr
