"""What the user asks while a model is still loading gets the answer that it would get afterwards."""

import sys

import pytest

from tests.protocol.samples import CALLER, GOOD, export, write
from tests.support.editor import Editor

# Every model counts as large, and its load lasts for as long as the file "gate" is beside it.
GATED_SERVER = """
import runpy, time
from lsp_server.base.work import checkpoint
from lsp_server.workspace import model_store, source_store

def load(store, path, *rest, load=model_store.ModelStore.load):
    while path.with_name("gate").exists():
        checkpoint()
        time.sleep(0.001)
    return load(store, path, *rest)

source_store.SMALL_FILE_BYTES, model_store.ModelStore.load = 0, load
runpy.run_module("lsp_server", run_name="__main__")
"""


@pytest.fixture
def editor():
    editor = Editor((sys.executable, "-c", GATED_SERVER))
    yield editor
    assert "Traceback" not in editor.close()


@pytest.fixture
def caller(editor, folder):
    export(folder / "net.onnx", GOOD)
    write(folder / "gate", "")
    editor.start(folder, options={"editorCommands": True, "reviewsCallers": True})
    editor.open(path := folder / "run.py", CALLER)
    return path


def test_requests_near_a_model_wait_for_it_and_others_do_not(editor, folder, caller):
    questions = [
        ("hover", "net.onnx"),
        ("hover", "run("),
        ("hover", 'x":'),
        ("definition", 'x":'),
        ("completion", 'y"]'),
        ("prepareRename", 'y"]'),
    ]

    def ask():
        return [editor.ask(f"textDocument/{method}", **editor.at(caller, part)) for method, part in questions]

    early = ask()
    assert editor.hover(caller, "numpy") is None
    (folder / "gate").unlink()
    answers = list(map(editor.reply, early))
    assert all(answers)
    assert "**Checked** against" in answers[1]["contents"]["value"]
    assert answers == list(map(editor.reply, ask()))


def test_an_edit_voids_the_position_of_a_waiting_request(editor, folder, caller):
    asked = editor.ask("textDocument/hover", **editor.at(caller, "net.onnx"))
    assert editor.hover(caller, "numpy") is None
    editor.replace(caller, "numpy as", "numpy  as")
    assert editor.hover(caller, "numpy") is None
    (folder / "gate").unlink()
    assert editor.reply(asked) is None
