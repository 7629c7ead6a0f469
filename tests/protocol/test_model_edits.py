"""Renaming, shapes, outputs and passes from the editor, and the callers that follow a rename."""

from pathlib import Path
from urllib.parse import unquote, urlparse

import onnx
import pytest

from lsp_server.protocol.uris import view_uri
from tests.protocol.samples import CALLER, GOOD, TEXT_MODEL, export, write
from tests.support.editor import Refused

EXTENSION = {"textView": True, "editorCommands": True, "reviewsCallers": True}
LAYERS = GOOD.replace("y = MatMul (x, w)", "same = Identity (x)\n  h = MatMul (same, w)\n  y = Relu (h)")
START = 'import onnxruntime as ort\nsession = ort.InferenceSession("net.onnx")\n'


def offers(editor, model, part):
    """By title, the arguments of the commands at a place in the model's text."""
    uri = view_uri(model) if model.suffix == ".onnx" else model.as_uri()
    if uri not in editor.texts:
        editor.open(uri, editor.command("onnx-lsp.textView", uri)["text"])
    actions = editor.actions(uri, editor.range_of(uri, part))
    return {action["title"]: action["command"]["arguments"] for action in actions if "command" in action}


def review_rename(editor, model, old="x", new="pixels"):
    uri, edit, *_ = offers(editor, model, {"x": "x, w", "y": "y = "}[old])[f"Rename '{old}'…"]
    return editor.command("onnx-lsp.previewEdit", uri, edit, new)


def save(editor, model, review, target=None):
    return editor.command("onnx-lsp.saveEdit", model.as_uri(), review["edit"], (target or model).as_uri())


def path_of(uri):
    return Path(unquote(urlparse(uri).path))


def edited(content, edits):
    lines = content.splitlines(keepends=True)
    for edit in sorted(edits, key=lambda edit: -edit["range"]["start"]["character"]):
        start, end = edit["range"]["start"], edit["range"]["end"]
        assert start["line"] == end["line"]
        line = lines[start["line"]]
        lines[start["line"]] = line[: start["character"]] + edit["newText"] + line[end["character"] :]
    return "".join(lines)


def after(editor, edit):
    """By name, what the files say after a workspace edit."""
    return {
        path_of(uri).name: edited(editor.texts.get(uri) or path_of(uri).read_text(), edits)
        for uri, edits in edit["changes"].items()
    }


def applied(editor):
    return [after(editor, params["edit"]) for params in editor.sent("workspace/applyEdit")]


def inputs_of(model):
    return [entry.name for entry in onnx.load(model).graph.input]


@pytest.fixture
def model(folder):
    return export(folder / "net.onnx", GOOD)


@pytest.fixture
def caller(folder):
    return write(folder / "run.py", CALLER)


def test_a_model_and_its_closed_caller_change_together(editor, folder, model, caller):
    editor.start(folder, options=EXTENSION)
    review, wanted = review_rename(editor, model), CALLER.replace('"x"', '"pixels"')
    assert "pixels" in review["after"]
    assert review["callers"] == [{"uri": caller.as_uri(), "before": CALLER, "after": wanted}]
    assert (review["leftAlone"], inputs_of(model), applied(editor)) == ([], ["x"], [])
    backup = path_of(save(editor, model, review)["backup"])
    assert (inputs_of(model), inputs_of(backup), applied(editor)) == (["pixels"], ["x"], [{"run.py": wanted}])


def test_a_copy_changes_no_caller(editor, folder, model, caller):
    editor.start(folder, options=EXTENSION)
    save(editor, model, review_rename(editor, model), folder / "copy.onnx")
    assert (inputs_of(model), inputs_of(folder / "copy.onnx"), applied(editor)) == (["x"], ["pixels"], [])


@pytest.mark.parametrize("change", ["typed", "on disk", "new caller", "model"])
def test_nothing_is_applied_after_a_change(editor, folder, model, caller, change):
    editor.start(folder, options=EXTENSION)
    review = review_rename(editor, model)
    if change == "typed":
        editor.open(caller)
        editor.replace(caller, "outputs", "results")
    elif change == "on disk":
        write(caller, CALLER + "print(outputs)\n")
    elif change == "new caller":
        editor.open(write(folder / "more.py", CALLER))
    else:
        export(model, LAYERS)
    with pytest.raises(Refused, match="has changed"):
        save(editor, model, review)
    assert (inputs_of(model), applied(editor)) == (["x"], [])


def test_the_model_stays_if_the_editor_refuses_the_edits(editor, folder, model, caller):
    editor.start(folder, options=EXTENSION)
    editor.apply_edit = lambda edit: False
    with pytest.raises(Refused, match="Nothing was changed"):
        save(editor, model, review_rename(editor, model))
    assert inputs_of(model) == ["x"]


def test_callers_are_changed_back_if_the_model_cannot_be_saved(editor, folder, model):
    caller = write(
        folder / "run.py", original := START + 'session.run(None, {"x": a}); session.run(None, {"x": b})\n'
    )
    contents = [original]

    def apply_and_export(edit):
        contents.append(edited(contents[-1], edit["changes"][caller.as_uri()]))
        return bool(export(model, LAYERS))

    editor.start(folder, options=EXTENSION)
    editor.apply_edit = apply_and_export
    with pytest.raises(Refused, match="changed"):
        save(editor, model, review_rename(editor, model))
    assert (contents, inputs_of(model)) == ([original, original.replace('"x"', '"pixels"'), original], ["x"])


def test_a_name_is_spelt_as_the_language_needs(editor, folder, model):
    write(folder / "a.py", START + "session.run(['y'], dict(x=a))")
    editor.start(folder, options=EXTENSION)
    assert review_rename(editor, model, "x", "in.1")["callers"][0]["after"].endswith('dict(**{"in.1": a}))')
    assert "['it\\'s']" in review_rename(editor, model, "y", "it's")["callers"][0]["after"]


def test_a_rename_in_a_caller_starts_the_review(editor, folder, model, caller):
    editor.start(folder, options=EXTENSION)
    editor.open(caller)
    editor.replace(caller, "outputs", "unsaved")
    assert editor.request("textDocument/prepareRename", **editor.at(caller, "session.run")) is None
    assert editor.request("textDocument/prepareRename", **editor.at(caller, 'y"]'))["placeholder"] == "y"
    assert editor.request("textDocument/rename", **editor.at(caller, 'y"]'), newName="score") == {
        "changes": {}
    }
    [asked] = editor.sent("onnx-lsp/reviewEdit")
    save(editor, model, editor.command("onnx-lsp.previewEdit", asked["uri"], asked["edit"], asked["answer"]))
    assert applied(editor) == [{"run.py": CALLER.replace("outputs", "unsaved").replace('"y"', '"score"')}]
    assert onnx.load(model).graph.output[0].name == "score"


SCRIPT = """import * as ort from "onnxruntime-node";
const session = await ort.InferenceSession.create("../net/1/model.onnx");
const results = await session.run({ x });
show(results.y, x);
"""
CONFIG = 'backend: "onnxruntime"\ninput { name: "x" data_type: TYPE_FP32 dims: [-1, 3] }\n'


@pytest.mark.parametrize(
    ("name", "part", "new", "changes"),
    [
        ("app/run.mjs", "y, x", "out.1", {"run.mjs": SCRIPT.replace(".y", '["out.1"]')}),
        (
            "net/config.pbtxt",
            'x" data',
            "pixels",
            {
                "run.mjs": SCRIPT.replace("{ x", "{ pixels: x"),
                "config.pbtxt": CONFIG.replace('"x', '"pixels'),
            },
        ),
    ],
)
def test_a_rename_starts_in_javascript_and_in_a_triton_config(editor, folder, name, part, new, changes):
    model = export(folder / "net/1/model.onnx", GOOD)
    write(folder / "app/run.mjs", SCRIPT)
    write(folder / "net/config.pbtxt", CONFIG)
    editor.start(folder, options=EXTENSION)
    editor.open(folder / name)
    assert (
        editor.request("textDocument/prepareRename", **editor.at(folder / name, part))["placeholder"]
        == part[0]
    )
    editor.request("textDocument/rename", **editor.at(folder / name, part), newName=new)
    [asked] = editor.sent("onnx-lsp/reviewEdit")
    save(editor, model, editor.command("onnx-lsp.previewEdit", asked["uri"], asked["edit"], asked["answer"]))
    graph = onnx.load(model).graph
    assert applied(editor) == [changes]
    assert new in (graph.input[0].name, graph.output[0].name)


def test_a_shorthand_is_renamed_as_the_variable_that_it_is(editor, folder):
    export(folder / "net/1/model.onnx", GOOD)
    editor.start(folder, options=EXTENSION)
    editor.open(script := write(folder / "app/run.mjs", SCRIPT))
    assert editor.request("textDocument/prepareRename", **editor.at(script, "x }")) is None


def test_a_name_of_several_models_is_not_renamed_from_the_caller(editor, folder, model):
    export(folder / "other.onnx", GOOD)
    caller = write(folder / "a.py", CALLER.replace('"net.onnx"', '"other.onnx" if c else "net.onnx"'))
    editor.start(folder, options=EXTENSION)
    editor.open(caller)
    with pytest.raises(Refused, match=r"may belong to 'net\.onnx' or 'other\.onnx'"):
        editor.request("textDocument/prepareRename", **editor.at(caller, 'x":'))


def test_other_editors_are_asked_and_may_decline(editor, folder, model, caller):
    editor.start(folder)
    editor.open(caller)
    editor.request("textDocument/rename", **editor.at(caller, 'x":'), newName="pixels")
    assert "also changes 'run.py'" in editor.sent("window/showMessageRequest")[0]["message"]
    assert (inputs_of(model), applied(editor)) == (["x"], [])
    editor.choose = lambda actions: actions[-1]
    editor.request("textDocument/rename", **editor.at(caller, 'x":'), newName="pixels")
    assert (inputs_of(model), len(applied(editor))) == (["pixels"], 1)
    assert "Save the edits to 'run.py'" in editor.sent("window/showMessage")[-1]["message"]


@pytest.mark.parametrize("options", [None, EXTENSION])
def test_a_text_model_with_unsaved_edits_changes_in_the_editor(editor, folder, options):
    model = write(folder / "net.onnxtxt", TEXT_MODEL)
    caller = write(folder / "run.py", code := CALLER.replace("net.onnx", "net.onnxtxt"))
    editor.start(folder, options=options)
    editor.open(model)
    editor.replace(model, "(x, w)", "(x, w)  # unsaved")
    edit = editor.request("textDocument/rename", **editor.at(model, "x, w"), newName="pixels")
    for asked in editor.sent("onnx-lsp/reviewEdit"):
        review = editor.command("onnx-lsp.previewEdit", asked["uri"], asked["edit"], asked["answer"])
        editor.command("onnx-lsp.editText", asked["uri"], review["edit"])
        edit = editor.sent("workspace/applyEdit")[0]["edit"]
    assert after(editor, edit) == {
        model.name: TEXT_MODEL.replace("(x, w)", "(pixels, w)  # unsaved").replace("] x)", "] pixels)"),
        caller.name: code.replace('"x"', '"pixels"'),
    }
    assert model.read_text() == TEXT_MODEL


@pytest.mark.parametrize("name", ["net.onnx", "net.onnxtxt"])
def test_shapes_outputs_and_passes(editor, folder, name):
    text = TEXT_MODEL.replace(GOOD, LAYERS)
    model = export(folder / name, LAYERS) if name == "net.onnx" else write(folder / name, text)
    editor.start(folder, options=EXTENSION)

    def result(part, title, answer=None):
        return editor.command("onnx-lsp.previewEdit", *offers(editor, model, part)[title][:2], answer)[
            "after"
        ]

    assert offers(editor, model, "x)")["Set the shape of 'x'…"][3]["value"] == "batch, 3"
    assert "float[8,1]y" in result("x)", "Set the shape of 'x'…", "8, 3").replace(" ", "")
    assert "float[batch,1]h" in result("h =", "Make 'h' an output").replace(" ", "")
    assert "Identity" not in result("net (", "Simplify")
    assert "float16[3,1]" in result("net (", "Convert to float16").replace(" ", "")
    for title, answer, reason in [
        ("Set the shape of 'x'…", "8, 4", "MatMul"),
        ("Set the shape of 'x'…", "8, 3.5", "not a shape"),
        ("Rename 'x'…", "h", "has such a tensor"),
        ("Rename 'x'…", "x", "nothing to change"),
    ]:
        with pytest.raises(Refused, match=reason):
            result("x)", title, answer)


def test_the_sidebar_offers_what_suits_the_selection(editor, folder):
    model = export(folder / "net.onnx", LAYERS)
    editor.start(folder, options=EXTENSION)

    def titles(query):
        links = editor.command("onnx-lsp.graph.search", model.as_uri(), {"query": query})["links"]
        request = {"selected": links[0]["target"]} if query else {}
        return [
            edit["title"]
            for edit in editor.command("onnx-lsp.graph.details", model.as_uri(), request)["edits"]
        ]

    assert titles("") == ["Simplify", "Convert to float16"]
    assert titles("x") == ["Rename…", "Set shape…"]
    assert titles("MatMul") == ["Rename its output…", "Make this an output"]


def test_an_open_notebook_and_an_open_file_follow_at_their_versions(editor, folder, model, caller):
    editor.start(folder, options=EXTENSION, workspace={"workspaceEdit": {"documentChanges": True}})
    editor.open(caller)
    version = editor.replace(caller, "outputs", "results")
    cells = {"cell:start": START, "cell:run": 'session.run(None, {"x": a})'}
    notebook = {"uri": (folder / "a.ipynb").as_uri(), "notebookType": "jupyter-notebook", "version": 0}
    editor.notify(
        "notebookDocument/didOpen",
        notebookDocument=notebook | {"cells": [{"kind": 2, "document": uri} for uri in cells]},
        cellTextDocuments=[
            {"uri": uri, "languageId": "python", "version": 0, "text": text} for uri, text in cells.items()
        ],
    )
    save(editor, model, review_rename(editor, model))
    cell, file = editor.sent("workspace/applyEdit")[0]["edit"]["documentChanges"]
    assert edited(cells[cell["textDocument"]["uri"]], cell["edits"]) == 'session.run(None, {"pixels": a})'
    assert file["textDocument"] == {"uri": caller.as_uri(), "version": version}
