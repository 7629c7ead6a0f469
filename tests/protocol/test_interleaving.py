"""Events that arrive in the middle of a job must leave nothing stale."""

import gc
import itertools
import os
import random
import weakref
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from lsp_server.base.work import checkpoint
from lsp_server.workspace import live, model_store, source_store
from lsp_server.workspace.batch import check_paths
from lsp_server.workspace.jobs import Priority
from lsp_server.workspace.model_cache import ModelCache
from tests.protocol.rig import Rig
from tests.protocol.samples import BROKEN, CALLER, GOOD, WASTEFUL, chain, export, write
from tests.support.models import proto_of, with_header

IMPORTER = "from names import INPUT\n" + CALLER.replace('"x"', "INPUT")
MODELS = [GOOD, BROKEN, WASTEFUL, GOOD.replace("x", "image"), GOOD.replace("{1, 2, 3}", "{1, nan, 3}")]
CALLERS = [CALLER, IMPORTER, CALLER.replace("net.", "runs/net."), CALLER.replace("32", "64"), "pass\n"]
CONTENTS = {
    "net.onnx": MODELS,
    "other.onnx": MODELS,
    "runs/net.onnx": MODELS,
    "typed.onnxtxt": [*map(with_header, MODELS), with_header(GOOD)[:-9]],
    "run.py": CALLERS,
    "serve.py": CALLERS,
    "names.py": ['INPUT = "x"\n', 'INPUT = "image"\n'],
    ".gitignore": ["runs/\n", "*.onnx\n"],
    "onnx-lsp.toml": ['exclude = ["net.onnx"]\n', '[rules]\nshape-mismatch = "hint"\n', "typo = 1\n"],
}


def once_after(monkeypatch, module, name, event):
    """Makes `event` happen once, after a function has done its work and before the result is used."""
    function = getattr(module, name)

    def interrupted(*arguments):
        monkeypatch.setattr(module, name, function)
        result = function(*arguments)
        event()
        checkpoint()
        return result

    monkeypatch.setattr(module, name, interrupted)


class RandomUser:
    def __init__(self, rig, seed):
        self.rig, self.random = rig, random.Random(seed)
        self.has_weights_scanned = True
        self._open = {}
        self._times = itertools.count(1)

    def act(self):
        name = self.random.choice(list(CONTENTS))
        path, content = self.rig.folder / name, self.random.choice(CONTENTS[name])
        action = self.random.choice(["save"] * 4 + ["edit"] * 3 + ["close", "delete", "rename", "configure"])
        if action == "save":
            self._save(path, content)
        elif action in ("edit", "close") and path.suffix in (".py", ".onnxtxt"):
            self._open[path] = content if action == "edit" else None
            self.rig.edit(path, self._open[path])
        elif action in ("edit", "close") and path.suffix == ".onnx":
            self.rig.workspace.view_model(path, action == "edit")
        elif action == "delete" and path.exists():
            path.unlink()
            self.rig.touched(path)
        elif action == "rename" and path.suffix == ".onnx" and path.exists():
            self.rig.touched(path, path.replace(self.rig.folder / "other.onnx"))
        elif action == "configure":
            self.has_weights_scanned = not self.has_weights_scanned
            self.rig.configure({"weights": self.has_weights_scanned})

    def close_all(self):
        for path in self._open:
            self.rig.edit(path, None)
        for path in list(self.rig.workspace.inputs.views):
            self.rig.workspace.view_model(path, False)

    def _save(self, path, content):
        (export if path.suffix == ".onnx" else write)(path, content)
        os.utime(path, (time := next(self._times), time))
        self.rig.touched(path)


def described(diagnostics):
    return sorted(
        (str(each.location.path), each.rule, each.severity.value, each.message) for each in diagnostics
    )


@pytest.mark.parametrize("seed", range(24))
def test_a_random_session_ends_as_the_command_line_would(folder, monkeypatch, seed):
    rig = Rig(folder)
    user = RandomUser(rig, seed)
    if seed % 2:
        # Every model counts as large, and there is room for only one.
        monkeypatch.setattr(model_store, "SMALL_FILE_BYTES", 0)
        monkeypatch.setattr(source_store, "SMALL_FILE_BYTES", 0)
        rig.workspace.models.cache = ModelCache(budget=0)
    for _ in range(4):
        interruptions = iter(range(15))
        rig.on_checkpoint = lambda left=interruptions: (
            user.random.random() < 0.03 and next(left, None) is not None and user.act()
        )
        for _ in range(15):
            user.act()
            rig.wait(user.random.choice([0, 0.1, 0.2]))
        rig.on_checkpoint = lambda: None
        user.close_all()
        rig.wait()
        checked = check_paths([folder], lambda settings: replace(settings, weights=user.has_weights_scanned))
        expected = described(found for each in checked for found in each.diagnostics)
        assert described(itertools.chain(*rig.diagnostics.values())) == expected


def test_a_source_saved_while_it_is_checked(folder, monkeypatch):
    export(folder / "net.onnx", GOOD)
    source, rig = write(folder / "run.py", CALLER.replace('"y"', '"absent"')), Rig(folder)
    once_after(monkeypatch, source_store, "check_source_file", lambda: rig.touched(write(source, CALLER)))
    rig.wait()
    assert rig.diagnostics[source] == ()


def test_an_import_edited_while_its_importer_is_first_checked(folder, monkeypatch):
    export(folder / "net.onnx", GOOD)
    names, source = write(folder / "names.py", 'INPUT = "image"\n'), folder / "run.py"
    rig = Rig(folder)
    rig.wait(0.5)
    rig.touched(write(source, IMPORTER))
    once_after(monkeypatch, source_store, "check_source_file", lambda: rig.edit(names, 'INPUT = "x"\n'))
    rig.wait()
    assert rig.diagnostics[source] == ()


def test_a_file_that_returns_just_after_a_scan_has_missed_it(folder, monkeypatch):
    model, rig = export(folder / "net.onnx", GOOD), Rig(folder)
    rig.wait(0.5)
    model.unlink()
    rig.touched(model)
    once_after(monkeypatch, live, "discover", lambda: rig.touched(export(model, BROKEN)))
    rig.wait()
    assert rig.rules(model) == ["shape-mismatch"]


def test_an_overtaken_read_does_not_replace_a_newer_one(folder, monkeypatch):
    write(folder / ".gitignore", "*.onnx\n")
    write(folder / "run.py", CALLER)
    model, rig = export(folder / "net.onnx", BROKEN), Rig(folder)
    once_after(
        monkeypatch,
        model_store,
        "open_document",
        lambda: rig.workspace.view_model(export(model, WASTEFUL), is_open=True),
    )
    rig.wait(0.1)
    assert rig.rules(model) == ["unused-initializer"]


def test_a_report_that_the_editor_was_too_busy_to_take_is_made_again(folder):
    model, rig = write(folder / "net.onnxtxt", with_header(BROKEN)), Rig(folder)
    rig.wait()
    rig.diagnostics.clear()
    rig.edit(model, "")
    rig.edit(model, None)
    rig.wait(0.1)
    assert rig.rules(model) == ["shape-mismatch"]


def test_a_deletion_is_announced_once_and_a_return_is_noticed(folder, tmp_path):
    model, rig = export(tmp_path / "outside.onnx", GOOD), Rig(folder)
    rig.workspace.view_model(model, is_open=True)
    rig.wait()
    rig.changes.clear()
    model.unlink()
    for _ in range(3):
        rig.workspace.models.request(model, Priority.INTERACTIVE)
        rig.wait()
    assert rig.changes == [model]
    export(model, BROKEN)
    rig.wait(3)
    assert rig.rules(model) == ["shape-mismatch"]


def test_excluded_models_that_do_not_fit_together_are_not_read_for_ever(folder, monkeypatch):
    write(folder / "onnx-lsp.toml", 'exclude = ["*.onnx"]\n')
    models = [export(folder / name, GOOD) for name in ("net.onnx", "other.onnx")]
    source = write(folder / "run.py", CALLER + CALLER.replace("net.", "other."))
    rig, read, reads = Rig(folder), model_store.open_document, []
    rig.workspace.models.cache = ModelCache(budget=0)

    def read_slowly(path, *others):
        reads.append(path)
        assert len(reads) < 10
        rig.now += 5
        checkpoint()
        return read(path, *others)

    monkeypatch.setattr(model_store, "open_document", read_slowly)
    rig.wait()
    rig.touched(write(source, source.read_text().replace('"y"', '"z"')))
    rig.wait()
    assert set(reads) == set(models)
    assert rig.rules(source) == ["unknown-output"] * 2


def test_the_model_in_the_preview_stays_in_memory_while_others_are_checked(folder):
    shown = export(folder / "a.onnx", GOOD)
    rig = Rig(folder)
    rig.workspace.models.cache = ModelCache(budget=0)
    rig.workspace.ask_for_model(shown)
    rig.wait()
    document = rig.workspace.snapshot.models[shown]
    rig.touched(export(other := folder / "b.onnx", BROKEN))
    rig.wait()
    assert rig.rules(other) == ["shape-mismatch"]
    assert rig.workspace.snapshot.models[shown] is document


def test_a_slow_writer_is_waited_for_until_it_rests(folder, monkeypatch):
    model, rig = export(folder / "net.onnx", BROKEN), Rig(folder)
    data = proto_of(WASTEFUL).SerializeToString()
    rig.wait()
    monkeypatch.setattr(model_store, "time", SimpleNamespace(time=lambda: rig.now))

    def write_until(length):
        model.write_bytes(data[:length])
        os.utime(model, (rig.now, rig.now))
        rig.touched(model)
        rig.wait(1.5)

    for length in range(0, len(data), 7):
        write_until(length)
        assert rig.rules(model) == ["shape-mismatch"]
    write_until(len(data))
    assert rig.rules(model) == ["unused-initializer"]
    write_until(50)
    rig.wait()
    assert "truncated" in rig.diagnostics[model][0].message


def test_a_locked_model_is_read_once_the_lock_ends(folder, monkeypatch):
    def refuse(*_arguments, **_options):
        raise PermissionError(13, "The file is being used by another process")

    model, rig = export(folder / "net.onnx", WASTEFUL), Rig(folder)
    with monkeypatch.context() as locked:
        locked.setattr(Path, "open", refuse)
        rig.wait(3)
    assert rig.rules(model) == ["unreadable-file"]
    rig.wait(3)
    assert rig.rules(model) == ["unused-initializer"]


def test_new_files_and_settings_are_found_without_a_watcher(folder):
    model, rig = export(folder / "net.onnx", WASTEFUL), Rig(folder, is_watched=False)
    rig.wait()
    assert rig.rules(model) == ["unused-initializer"]
    write(folder / "onnx-lsp.toml", '[rules]\nunused-initializer = "off"\n')
    added = export(folder / "added.onnx", BROKEN)
    rig.wait(120)
    assert (rig.rules(model), rig.rules(added)) == ([], ["shape-mismatch"])


def test_old_versions_of_a_model_do_not_pile_up(folder):
    model, rig, versions = export(folder / "net.onnx", chain(2_500)), Rig(folder), []
    gc.disable()
    try:
        for time in range(6):
            os.utime(model, (time, time))
            rig.touched(model)
            rig.wait()
            versions.append(weakref.ref(rig.workspace.snapshot.models[model].model.main))
        assert [version() for version in versions[:3]] == [None] * 3
    finally:
        gc.enable()
