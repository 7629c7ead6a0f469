import json
import tomllib

import pytest

from tests.released.outlines import assert_fits
from tests.support.terminal import run

EVERY_KEY = """
exclude = ["third_party/", "exports/**/*.onnx", "/broken.onnx"]
target = "none"
weights = false
inlay-hints = false
passes = ["passes.json"]
dims = { batch = 2 }
rules = { unused-initializer = "hint" }
ignore = [{ rules = ["shape-mismatch", "baked-size"], paths = ["bak*.onnx"], subjects = ["?"] }]
printing = { profile = "short", precision = 1, threshold = 3, edgeitems = 1, linewidth = 40, sci-mode = true }
"""
PRINTED = "[ 5.0e-01, -1.2e+00]"
OTHER_VALUES = [
    *(f'rules.dead-node = "{level}"' for level in ("error", "warning", "info", "hint", "off")),
    *(f'printing.profile = "{profile}"' for profile in ("default", "full")),
    *(f"printing.{key} = 0" for key in ("precision", "threshold", "edgeitems")),
    *("printing.precision = 100", "printing.linewidth = 1", "printing.sci-mode = false", "dims.batch = 0"),
    *('target = "onnxruntime"', "weights = true", "inlay-hints = true"),
    *('exclude = "legacy/"', 'exclude = ["*.onnx", "!net.onnx"]', 'passes = "passes.json"'),
    *('ignore = { rules = "dead-node" }', 'ignore = [{ paths = "*.onnx" }, { subjects = "x*" }]'),
]


@pytest.fixture
def project(project):
    def body(op, *others):
        return {"steps": [{"op": op, "inputs": [{"variable": "x"}, *others]}], "results": [{"step": 0}]}

    rules = [{"pattern": body("Relu"), "replacement": body("Max", 0)}]
    passes = [{"name": "use-max", "description": "Use Max", "rules": rules}]
    saved = {"format": "onnx-lsp-passes", "version": 1, "passes": passes}
    (project / "passes.json").write_text(json.dumps(saved))
    return project


def severities():
    return {each["rule"]: each["severity"] for each in run("check", "--format", "json").json["diagnostics"]}


def mistakes_in(file, settings):
    file.write_text(settings)
    found = run("check", "net.onnx", "--format", "json").json["diagnostics"]
    return [each["message"] for each in found if each["rule"] == "invalid-setting"]


@pytest.mark.parametrize(("file", "header"), [("onnx-lsp.toml", ""), ("pyproject.toml", "[tool.onnx-lsp]")])
def test_a_file_with_every_key_applies(project, file, header):
    silenced = {"undefined-input", "missing-kernel", "non-finite-weight", "baked-size"}
    assert silenced <= severities().keys()
    assert mistakes_in(project / file, header + EVERY_KEY) == []
    found = severities()
    assert found.keys() & {*silenced, "shape-mismatch"} == set()
    assert found["unused-initializer"] == "hint"
    assert run("shapes", "net.onnx", "--format", "json").json["models"][0]["tensors"]["y"]["shape"] == [2, 2]
    assert run("tensor", "net.onnx", "bias", "--format", "json").json["tensors"][0]["text"] == PRINTED


def test_every_value_is_accepted(project):
    file = project / "onnx-lsp.toml"
    assert mistakes_in(file, "no-such-key = 1")
    assert {line: found for line in OTHER_VALUES if (found := mistakes_in(file, line))} == {}


@pytest.mark.parametrize("source", ["file", "configuration", "initializationOptions"])
def test_every_key_applies_in_the_editor(project, editor, source):
    settings = tomllib.loads(EVERY_KEY.replace("inlay-hints", "inlayHints").replace("sci-mode", "sciMode"))
    if source == "file":
        (project / "onnx-lsp.toml").write_text(EVERY_KEY)
    elif source == "configuration":
        editor.settings = settings
    run("convert", "net.onnx", "-o", text := project / "net.onnxtxt")
    editor.start(project, options={"settings": settings} if source == "initializationOptions" else None)
    editor.open(text)
    editor.wait_until(lambda: editor.diagnostics.get(text.as_uri()))
    assert_fits(editor.diagnostics[text.as_uri()], [{"code": "unused-initializer", "severity": 4}])
    assert PRINTED in editor.hover(text, "bias")
    assert "float32[2, 2]" in editor.hover(text, "shifted")
    assert any("use-max" in action["title"] for action in editor.actions(text, editor.range_of(text, "Relu")))
    everything = editor.range_of(text, editor.texts[text.as_uri()])
    assert not editor.request("textDocument/inlayHint", textDocument={"uri": text.as_uri()}, range=everything)
    assert editor.sent("window/showMessage") == []
