import io
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.text import Location, Span, Text
from lsp_server.base.wording import quote
from lsp_server.cli.reports.as_text import Palette, text_report
from tests.support.models import proto_of, save_model, with_header
from tests.support.terminal import run

CLEAN = "net (float[batch, 2] x) => (float[batch, 2] y) { y = Relu (x) }"
TWICE = """net (float[2] x) => (float[2] y) {
  h = Relu (x)
  h = Tanh (x)
  y = Neg (h)
}"""
WASTEFUL = "net (float[2] x) => (float[2] y) <float[2] spare = {1, 2}> { y = Relu (x) }"


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rules(*arguments):
    return [entry["rule"] for entry in run("check", "--format", "json", *arguments).json["diagnostics"]]


def test_text(tmp_path):
    (tmp_path / "net.onnxtxt").write_text(with_header(TWICE))
    assert run("check") == (
        1,
        "net.onnxtxt:3:3: error[duplicate-tensor-name] 'h' is defined twice: by Relu 'h' and by Tanh 'h'\n"
        "   3 | h = Tanh (x)\n"
        "     | ^\n"
        "     = net.onnxtxt:2:3: 'h' is first defined here\n"
        "\n"
        "Found 1 error in 1 model.\n",
        "",
    )


def test_exit_status(tmp_path):
    assert run("check")[:2] == (0, "Found no models, and no code that calls one.\n")
    assert run("check", save_model(tmp_path / "a.onnx", CLEAN))[:2] == (0, "No problems in 1 model.\n")
    assert run("check", save_model(tmp_path / "b.onnx", WASTEFUL)).status == 0
    assert run("check", "absent.onnx") == (2, "", "onnx-lsp: 'absent.onnx' does not exist\n")


def test_json_places_refer_to_the_text_view(tmp_path):
    save_model(tmp_path / "net.onnx", WASTEFUL)
    (tmp_path / "empty.onnx").touch()
    empty, unused = run("check", "--format", "json").json["diagnostics"]
    assert (empty["path"], empty["line"], empty["column"], empty["rule"]) == (
        "empty.onnx",
        None,
        None,
        "not-a-model",
    )
    assert (unused["severity"], unused["subject"]) == ("warning", "spare")
    line = run("show", "net.onnx").stdout.splitlines()[unused["line"] - 1]
    assert line[unused["column"] - 1 :].startswith("spare")


def test_a_notebook_counts_lines_within_the_cell(tmp_path):
    save_model(tmp_path / "net.onnx", CLEAN)
    cells = [
        {"cell_type": "code", "source": ["import onnxruntime\n", "import os"]},
        {"cell_type": "markdown", "source": ["Load it"]},
        {
            "cell_type": "code",
            "source": ["s = onnxruntime.InferenceSession('net.onnx')\n", "s.run(['z'], feed)"],
        },
    ]
    (tmp_path / "demo.ipynb").write_text(json.dumps({"nbformat": 4, "metadata": {}, "cells": cells}))
    (entry,) = run("check", "--format", "json").json["diagnostics"]
    assert (entry["path"], entry["cell"], entry["line"]) == ("demo.ipynb", 3, 2)
    assert run("check").stdout.startswith("demo.ipynb:cell 3:2:")


def test_github(tmp_path):
    (tmp_path / "a,b%.onnxtxt").write_text(with_header(TWICE))
    proto = proto_of(WASTEFUL)
    proto.graph.initializer[0].name = "x\n::error::forged"
    save_model(tmp_path / "net.onnx", proto)
    text, binary = run("check", "--format", "github").stdout.splitlines()
    place = "file=a%2Cb%25.onnxtxt,line=3,endLine=3,col=3,endColumn=4"
    assert text.startswith(f"::error title=onnx-lsp (duplicate-tensor-name),{place}::")
    assert text.endswith("%0Aa,b%25.onnxtxt:2:3: 'h' is first defined here")
    assert binary.startswith("::warning title=onnx-lsp (unused-initializer),file=net.onnx::")


def test_github_names_files_from_the_top_of_the_checkout(tmp_path, monkeypatch):
    save_model(tmp_path / "models" / "net.onnx", WASTEFUL)
    monkeypatch.chdir(tmp_path / "models")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    assert ",file=models/net.onnx::" in run("check", "--format", "github").stdout


@pytest.mark.parametrize("workspace", [None, ".", "checkout"])
def test_github_names_files_from_the_top_of_the_repository(tmp_path, monkeypatch, workspace):
    service = save_model(tmp_path / "checkout/svc/vendor/net.onnx", WASTEFUL).parents[1]
    (tmp_path / "checkout/.git").mkdir()
    (service / "vendor/.git").write_text("gitdir: ../../.git/modules/vendor")
    monkeypatch.chdir(service)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path / workspace) if workspace else "")
    assert ",file=svc/vendor/net.onnx::" in run("check", "--format", "github").stdout


def test_tracked_files_count_whatever_git_ignores(tmp_path, git):
    for name in ("kept é.onnx", "built/kept.onnx", "built/other.onnx", "scratch.onnx", "tries/new.onnx"):
        save_model(tmp_path / name, WASTEFUL)
    (tmp_path / "tries/onnx-lsp.toml").write_text("half = ")
    (tmp_path / ".gitignore").write_text("kept*\nbuilt/\n")
    git("add", "--force", "kept é.onnx", "built/kept.onnx")
    found = run("check", "--tracked", "--format", "json").json["diagnostics"]
    assert [Path(entry["path"]) for entry in found] == [Path("built/kept.onnx"), Path("kept é.onnx")]


def test_tracked_code_finds_an_ignored_model_but_no_scratch_copy(tmp_path, git):
    save_model(tmp_path / "downloads/net.onnx", CLEAN)
    save_model(tmp_path / "scratch/net.onnx", WASTEFUL)
    (tmp_path / ".gitignore").write_text("downloads/")
    for name in ("run.py", "try.py"):
        (tmp_path / name).write_text(
            "import onnxruntime\nonnxruntime.InferenceSession(f'{folder()}/net.onnx').run(['y'], {'x': x})"
        )
    git("add", "run.py")
    report = run("check", "--tracked", "--format", "json").json
    assert report["diagnostics"] == []
    assert [(call["path"], call["models"]) for call in report["calls"]] == [
        ("run.py", [str(Path("downloads/net.onnx"))])
    ]


def with_side_file(tmp_path, location):
    weight = f'<float[2] w = ["location": "{location}"]>'
    save_model(tmp_path / "m/net.onnx", f"net (float[2] x) => (float[2] y) {weight} {{ y = Add (x, w) }}")
    (tmp_path / "m" / location).write_bytes(bytes(8))


@pytest.mark.parametrize("flags", [(), ("--no-cache",), ("--fix",), ("m",)])
def test_a_tracked_model_needs_its_side_file_tracked(tmp_path, git, flags):
    def found():
        report = run("check", "--tracked", "--format", "json", *flags).json
        return [(each["rule"], each["severity"]) for each in report["diagnostics"]]

    with_side_file(tmp_path, "poids [é].bin")
    assert found() == []
    git("add", "m/net.onnx")
    assert found() == found() == [("missing-external-data", "error")]
    assert run("check").stdout == "No problems in 1 model.\n"
    (tmp_path / ".gitignore").write_text("*.bin")
    assert found() == [("missing-external-data", "warning")]
    git("add", "--force", "m")
    assert found() == []


def test_a_side_file_behind_a_tracked_link_is_not_called_untracked(tmp_path, git):
    (tmp_path / "m/v2").mkdir(parents=True)
    (tmp_path / "m/latest").symlink_to("v2")
    with_side_file(tmp_path, "latest/w.bin")
    git("add", "m")
    assert run("check", "--tracked").stdout == "No problems in 1 model.\n"


def test_tracked_needs_a_repository(tmp_path):
    assert run("check", "--tracked") == (
        1,
        "",
        f"onnx-lsp: {quote(str(tmp_path))} is not in a git repository\n",
    )


def test_flags_override_settings(tmp_path):
    model = "net (double[n] x) => (double[n] y) <double[2] w = {1, nan}> { h = Mul (x, w) y = Erf (h) }"
    save_model(tmp_path / "net.onnx", model)
    (tmp_path / "onnx-lsp.toml").write_text("dims.n = 2\nrules.declared-output-mismatch = 'off'")
    assert rules() == ["non-finite-weight", "missing-kernel"]
    assert rules("--no-weights", "--target", "none") == []
    assert rules("--no-weights", "--target", "none", "--dim", "n=3") == ["shape-mismatch"]


def test_a_dim_that_no_model_has(tmp_path):
    save_model(tmp_path / "net.onnx", CLEAN)
    assert run("check", "--dim", "batch=1").stderr == ""
    assert run("check", "--dim", "bacth=1").stderr.endswith("dim 'bacth'. Did you mean 'batch'?\n")


def test_settings_of_the_project(tmp_path):
    for name in ("net.onnx", "old/net.onnx"):
        save_model(tmp_path / name, WASTEFUL)
    settings = "[tool.onnx-lsp]\nexclude = ['old/']\nrules.unused-initializer = 'error'\nwieghts = false"
    (tmp_path / "pyproject.toml").write_text(settings)
    assert rules() == ["unused-initializer", "invalid-setting"]
    assert run("check").status == 1


def test_fix_reports_what_is_left(tmp_path):
    save_model(tmp_path / "net.onnx", WASTEFUL.replace("float[2] x", "float[2] x, float[2] extra"))
    assert rules("--fix") == rules() == ["unused-input"]
    assert rules("--unsafe-fixes") == rules() == []


def test_checking_a_model_imports_nothing_heavy(tmp_path):
    save_model(tmp_path / "net.onnx", WASTEFUL)
    script = (
        "import sys; from lsp_server.cli.main import main; main(['check', 'net.onnx']); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "unused-initializer" in loaded
    assert not {"rich", "pydot", "pygls", "tree_sitter", "onnxruntime"} & set(loaded.split())


def test_a_sound_model_is_checked_without_the_code_for_texts_edits_and_callers(tmp_path):
    save_model(tmp_path / "net.onnx", "net (float[2] x) => (float[2] y) { y = Relu (x) }")
    script = (
        "import sys; from lsp_server.cli.main import main; main(['check', 'net.onnx']); print(*sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert printed.startswith("No problems in 1 model")
    layers = ("syntax", "rewrite.editor", "callers.rules", "callers.python", "operations", "model.saving")
    unwanted = (
        "packaging",
        "yaml",
        "tomllib",
        "filelock",
        *(f"lsp_server.{layer}" for layer in layers),
    )
    assert [name for name in printed.split() if name.startswith(unwanted)] == []


def excerpt_of(content, marked, tmp_path):
    start = content.index(marked)
    location = Location(Text(tmp_path / "a.py", content), Span(start, start + len(marked)))
    report = text_report([Diagnostic("rule", Severity.INFO, "Look", location)], Counter(), Palette(False))
    return [line[7:] for line in report.split("\n")[1:3]]


def test_carets_line_up_under_wide_and_escaped_characters(tmp_path):
    assert excerpt_of("\t名 = '\x1b'; here\r\n", "here", tmp_path) == [
        "名 = '\\x1b'; here",
        " " * 13 + "^^^^",
    ]


def test_a_long_line_is_cut_around_the_place(tmp_path):
    line, carets = excerpt_of("a" * 5000 + "here" + "z" * 5000, "here", tmp_path)
    assert len(line) < 120 and line[0] == line[-1] == "…" and line.index("here") == carets.index("^")


def test_colour_only_on_a_terminal(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert Palette.of(terminal).is_coloured and not Palette.of(io.StringIO()).is_coloured
    monkeypatch.setenv("NO_COLOR", "1")
    assert not Palette.of(terminal).is_coloured


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_named(tmp_path):
    save_model(tmp_path / "net.onnx", WASTEFUL)
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "lsp_server", "check", "--format", "sarif"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "onnx-lsp: The output is incomplete: the disk is full\n")
