import json
import re
import tomllib
from pathlib import Path

import pytest

from tests.released.outlines import assert_fits
from tests.support.editor import Refused

ROOT = Path(__file__).parents[2]
COMMANDS = """previewGraph openAsText goToSource fixHere compareModels compareWithHead convertToText
    convertToBinary setUpServer restartServer showLog"""
JSON_TYPES = {"string", "integer", "boolean", "array", "object", "null"}
# The JSON types of each of the extension's settings, and its choices if it lists any.
SETTINGS = {
    "interpreter": "string",
    "rules": "object",
    "ignore": "array",
    "exclude": "array",
    "dims": "object",
    "target": "string null onnxruntime none",
    "weights": "boolean null",
    "inlayHints": "boolean null",
    "passes": "array",
    "printing.profile": "string null default short full",
    "printing.precision": "integer null",
    "printing.threshold": "integer null",
    "printing.edgeitems": "integer null",
    "printing.linewidth": "integer null",
    "printing.sciMode": "boolean null",
    "trace.server": "string off messages verbose",
}


def view_of(uri):
    return uri.replace("file:", "onnx-view:", 1) + ".onnxtxt"


def reported(editor, uri):
    editor.wait_until(lambda: editor.diagnostics.get(uri))
    return {each["code"]: each for each in editor.diagnostics[uri]}["unused-initializer"]


def test_server_commands_keep_their_answers(project, editor, drawing_options):
    net, baked, text = ((project / name).as_uri() for name in ("net.onnx", "baked.onnx", "net.onnxtxt"))
    editor.start(project)
    reported(editor, net)
    assert_fits(editor.command("onnx-lsp.graph", net), {"dot": str})
    assert_fits(editor.command("onnx-lsp.graph", net, drawing_options), {"dot": str})
    assert_fits(editor.command("onnx-lsp.textView", net), {"text": str})
    assert_fits(editor.command("onnx-lsp.compare", net, baked), {"markdown": str})
    assert_fits(editor.command("onnx-lsp.convert", net, text), {"notes": list})
    assert_fits(editor.request("workspace/textDocumentContent", uri=view_of(net)), {"text": str})


def test_a_client_gets_what_its_options_ask_for(project, editor):
    net, script = project / "net.onnx", project / "use.py"
    script.write_text("import onnxruntime\nonnxruntime.InferenceSession('net.onnx')\n")
    editor.start(project, options={"textView": True, "editorCommands": True, "trusted": False})
    fault = reported(editor, view := view_of(net.as_uri()))
    editor.open(view, editor.command("onnx-lsp.textView", net.as_uri())["text"])
    assert_fits(editor.actions(view, fault["range"]), [{"command": {"command": "onnx.reviewEdit"}}])
    with pytest.raises(Refused, match="trust"):
        editor.command("onnx-lsp.compare", "HEAD", net.as_uri())

    editor.open(script)
    lenses = editor.request("textDocument/codeLens", textDocument={"uri": script.as_uri()})
    named = {lens["command"]["command"]: lens["command"].get("arguments") for lens in lenses}
    assert_fits(named, {"onnx.previewGraph": [net.as_uri()], "onnx.openAsText": [net.as_uri()]})

    net.write_bytes((project / "baked.onnx").read_bytes())
    editor.touched(net)
    editor.wait_until(lambda: net.as_uri() in [each["uri"] for each in editor.sent("onnx-lsp/modelChanged")])


def test_the_extension_keeps_its_ids_and_settings():
    manifest = json.loads((ROOT / "client" / "package.json").read_text(encoding="utf-8"))
    parts = {"languages": [{"id": "onnx-text"}], "customEditors": [{"viewType": "onnx.preview"}]}
    assert_fits(manifest, {"publisher": "onnx-lsp", "name": "onnx-lsp", "contributes": parts})
    commands = {each["command"] for each in manifest["contributes"]["commands"]}
    assert {f"onnx.{name}" for name in COMMANDS.split()} - commands == set()

    schemas = manifest["contributes"]["configuration"]["properties"]
    assert {f"onnx-lsp.{name}" for name in SETTINGS} - schemas.keys() == set()
    for name, words in SETTINGS.items():
        schema = schemas[f"onnx-lsp.{name}"]
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        wanted = set(words.split()) if "enum" in schema else set(words.split()) & JSON_TYPES
        assert wanted - {*types, *schema.get("enum", ())} == set(), name


def test_the_package_keeps_its_command_and_hook():
    package = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert_fits(package, {"name": "onnx-lsp", "scripts": {"onnx-lsp": str}})
    hooks = (ROOT / ".pre-commit-hooks.yaml").read_text(encoding="utf-8")
    assert "onnx-lsp" in re.findall(r"\bid: (\S+)", hooks)
