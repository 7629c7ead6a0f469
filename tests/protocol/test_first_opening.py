"""The first picture of a large model waits for no work that is done already, or that it does not need."""

import pytest

from lsp_server.workspace import model_store, source_store
from lsp_server.workspace.jobs import Priority
from lsp_server.workspace.model_cache import ModelCache
from tests.protocol.rig import Rig
from tests.protocol.samples import CALLER, GOOD, TEXT_MODEL, chain, export
from tests.support.openings import models_opened_by


@pytest.fixture
def large(folder, monkeypatch):
    """It is over the budget, and three tiny models come to a tenth of it."""
    for store in (model_store, source_store):
        monkeypatch.setattr(store, "SMALL_FILE_BYTES", 10_000)
    monkeypatch.setattr(model_store, "ModelCache", lambda: ModelCache(budget=1000))
    return export(folder / "net.onnx", chain(4500))


@pytest.fixture
def opened(monkeypatch):
    return models_opened_by(model_store, monkeypatch)


def started(folder):
    rig = Rig(folder)
    rig.wait()
    return rig


def test_a_large_model_does_not_make_way_for_tiny_ones(folder, large, opened):
    for name in "xyz":
        export(folder / f"{name}.onnx", GOOD)
    rig = started(folder)
    rig.workspace.ask_for_model(large)
    rig.wait()
    assert opened == ["net.onnx", "x.onnx", "y.onnx", "z.onnx"]


def test_it_leaves_once_they_add_up(folder, large):
    rig = started(folder)
    rig.touched(*(export(folder / f"{name}.onnx", GOOD) for name in "wxyz"))
    rig.wait()
    assert sorted(path.stem for path in rig.workspace.snapshot.models) == [*"wxyz"]


def test_it_leaves_when_the_user_works_on_another(folder, large):
    rig = started(folder)
    rig.edit(typed := folder / "typed.onnxtxt", TEXT_MODEL)
    rig.wait()
    assert [*rig.workspace.snapshot.models] == [typed]


def test_a_cached_model_is_drawn_before_its_card_and_its_text_are_made(folder, large):
    started(folder)
    rig, prepared, seen = started(folder), [], []
    rig.workspace.prepare = prepared.append

    def draw():
        document = rig.workspace.snapshot.models[large]
        seen.append((document.has_listing, [*prepared]))

    rig.workspace.ask_for_model(large)
    loading = rig.job(rig.workspace.models.key(large))
    loading.outcome.add_done_callback(lambda _: rig.submit("draw", Priority.INTERACTIVE, draw))
    rig.wait()
    assert seen == [(False, [])]
    assert prepared[0] is rig.workspace.snapshot.models[large]
    assert rig.rules(large) == ["shape-mismatch"]


@pytest.mark.parametrize("opener", ["view", "source"])
def test_a_model_that_can_be_hovered_has_its_card_before_any_query_sees_it(folder, large, opener):
    rig, was_seen = Rig(folder), []
    rig.workspace.prepare = lambda _: was_seen.append(large in rig.workspace.snapshot.models)
    if opener == "view":
        rig.workspace.view_model(large, is_open=True)
    else:
        rig.edit(folder / "run.py", CALLER)
    rig.wait()
    assert was_seen[:1] == [False]


def test_a_source_that_opens_before_the_card_is_made_waits_for_it(folder, large):
    rig, was_seen, source = started(folder), [], folder / "run.py"
    rig.workspace.prepare = lambda _: was_seen.append(source in rig.workspace.sources.documents)
    rig.edit(source, CALLER)
    rig.wait()
    assert was_seen[:1] == [False]


def test_a_load_that_was_overtaken_leaves_the_drawn_document_in_place(folder, large, monkeypatch):
    started(folder)
    rig, read, drawn = started(folder), model_store.open_document, []

    def read_during_a_click(*arguments):
        monkeypatch.setattr(model_store, "open_document", read)
        rig.workspace.ask_for_model(large)
        document = read(*arguments)
        drawn.append(rig.workspace.snapshot.models[large])
        return document

    monkeypatch.setattr(model_store, "open_document", read_during_a_click)
    rig.edit(folder / "network.py", "import torch\n")
    rig.wait()
    assert drawn == [rig.workspace.snapshot.models[large]]
