import numpy as np
import pytest
from onnx import numpy_helper

from lsp_server.workspace import model_store
from tests.protocol.rig import Rig
from tests.protocol.samples import BROKEN, CALLER, GOOD, WASTEFUL, export, write
from tests.support.models import proto_of
from tests.support.openings import models_opened_by
from tests.support.terminal import run


@pytest.fixture
def opened(monkeypatch):
    return models_opened_by(model_store, monkeypatch)


def started(folder, rig_class=Rig):
    rig = rig_class(folder)
    rig.wait(3)
    return rig


@pytest.mark.parametrize("warm", [started, lambda folder: run("check", folder)])
def test_unchanged_models_are_reported_without_being_read(folder, opened, warm):
    same, changed = export(folder / "same.onnx", BROKEN), export(folder / "changed.onnx", BROKEN)
    warm(folder)
    export(changed, WASTEFUL)
    opened.clear()
    rig = started(folder)
    assert (rig.rules(same), rig.rules(changed)) == (["shape-mismatch"], ["unused-initializer"])
    assert opened == ["changed.onnx"]
    export(same, GOOD)
    rig.wait(3)
    assert rig.rules(same) == []
    changed.unlink()
    rig.wait(3)
    assert rig.rules(changed) == []


def test_what_the_weights_showed_stays_while_the_model_is_loaded_on_demand(folder, monkeypatch):
    class Watching(Rig):
        def diagnosed(self, path, diagnostics, buffer):
            reports.append([(each.rule, each.location.span) for each in diagnostics])

    monkeypatch.setattr(model_store, "SMALL_FILE_BYTES", 0)
    proto, reports = proto_of(GOOD), []
    proto.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.full((3, 1), np.nan, np.float32), "w"))
    model = export(folder / "net.onnx", proto)
    (expected,) = started(folder).diagnostics[model]
    rig = started(folder, Watching)
    assert model not in rig.workspace.snapshot.models
    rig.workspace.view_model(model, is_open=True)
    rig.wait()
    assert [each.rule for each in rig.workspace.snapshot.models[model].diagnostics] == [expected.rule]
    assert reports == [[(expected.rule, expected.location.span)]] * 3


def test_a_source_loads_the_cached_model_that_it_names(folder):
    export(folder / "net.onnx", GOOD)
    source = write(folder / "run.py", CALLER.replace('"y"', '"z"'))
    started(folder)
    assert started(folder).rules(source) == ["unknown-output"]


@pytest.mark.parametrize("seconds", [0, 1])
def test_an_open_source_has_the_models_that_it_may_have_exported(folder, monkeypatch, seconds):
    models = [export(folder / f"{name}.onnx", GOOD) for name in "abc"]
    started(folder)
    monkeypatch.setattr(model_store, "BUDGET_NODES", 300)
    rig = Rig(folder)
    rig.wait(seconds)
    rig.edit(folder / "network.py", "import torch\n")
    rig.wait()
    assert [*rig.workspace.snapshot.models] == models[:2]


def test_workspace_symbols_load_the_cached_models(editor, folder):
    model = export(folder / "net.onnx", WASTEFUL)
    run("check", folder)
    editor.start(folder)
    editor.wait_until(lambda: editor.diagnostics.get(model.as_uri()))
    assert [symbol["name"] for symbol in editor.request("workspace/symbol", query="spare")] == ["spare"]
