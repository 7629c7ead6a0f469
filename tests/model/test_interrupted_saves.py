"""A failure, a kill or a second save at each step of a save."""

import errno
import os
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import pytest

from lsp_server.base.errors import OnnxLspError
from lsp_server.model.reading import read_model
from lsp_server.model.saving import atomic, save_model
from tests.model.saved import assert_works, cleaned, names_in, posix_only


class Fuse:
    """Calls `blow` at one moment out of all those before and after a change to the disk."""

    def __init__(self, moment, blow, monkeypatch):
        self.left, self.blow = moment, blow
        for owner, name in [(os, "replace"), (os, "fsync"), (Path, "hardlink_to"), (Path, "open")]:
            monkeypatch.setattr(owner, name, self.guarded(getattr(owner, name), name != "open"))
        if blow not in (fill_disk, interrupt):
            monkeypatch.setattr(Path, "unlink", self.guarded(Path.unlink, True))

    def tick(self, *_):
        self.left -= 1
        if self.left == -1:
            self.blow()

    def guarded(self, function, also_after):
        def call(*arguments, **options):
            self.tick()
            result = function(*arguments, **options)
            if also_after and self.blow is not fill_disk:
                self.tick()
            return result

        return call


def fill_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def interrupt():
    raise KeyboardInterrupt


def die():
    os.kill(os.getpid(), 9)


def assert_backups_work(path):
    for backup in path.parent.glob("*.bak"):
        assert_works(backup.replace(path))


def restore(folder, files):
    for path in folder.iterdir():
        path.unlink()
    for path, content in files.items():
        path.write_bytes(content)


@pytest.mark.parametrize("blow", [fill_disk, interrupt])
@pytest.mark.parametrize("options", [{}, {"backup": True}, {"external": False}], ids=str)
def test_a_failure_at_any_step_leaves_a_usable_model(split, tmp_path, blow, options):
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for moment in range(1000):
        restore(tmp_path, files)
        model, saved, error = cleaned(split), None, None
        with pytest.MonkeyPatch.context() as patch:
            fuse = Fuse(moment, blow, patch)
            try:
                saved = save_model(model, split, progress=fuse.tick, **options)
            except (OnnxLspError, KeyboardInterrupt) as raised:
                error = raised
        assert_works(split)
        if isinstance(error, OnnxLspError):
            assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files
        assert not [name for name in names_in(tmp_path) if name.startswith(".")]
        if saved and saved.side_file and saved.side_file.name != "net.onnx_data":
            assert saved.notes[-1].startswith("The model is saved, but")
        assert_backups_work(split)
        if fuse.left >= 0:
            break
    assert 10 < moment < 999


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backup", [False, True])
def test_a_kill_at_any_step_leaves_a_usable_model(split, tmp_path, backup):
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for moment in range(1000):
        restore(tmp_path, files)
        if (child := os.fork()) == 0:
            try:
                fuse = Fuse(moment, die, pytest.MonkeyPatch())
                save_model(cleaned(split), split, backup=backup, progress=fuse.tick)
                os._exit(0)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert_works(split)
        # The lock of the dead is in nobody's way.
        save_model(read_model(split), split)
        assert not list(tmp_path.glob(".*.lock"))
        assert_backups_work(split)
        if status != -9:
            break
    assert status == 0 and moment > 30


@pytest.mark.parametrize("target", ["net.onnx", "copy.onnx"])
@pytest.mark.parametrize("backup", [False, True])
def test_a_second_save_at_any_step_of_the_first_loses_nothing(split, tmp_path, target, backup):
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    winners = set()

    def attempt(name, model, path, **options):
        with suppress(OnnxLspError):
            saves[name] = save_model(model, path, backup=backup, **options)

    for moment in range(1000):
        restore(tmp_path, files)
        first, saves = cleaned(split), {}
        second = partial(attempt, "second", read_model(split), tmp_path / target, external=True)
        with pytest.MonkeyPatch.context() as patch:
            fuse = Fuse(moment, second, patch)
            attempt("first", first, split, progress=fuse.tick)
        written = {split, tmp_path / "net.onnx_data"}
        for saved in saves.values():
            assert_works(saved.path)
            written |= {saved.path, saved.side_file, saved.backup, saved.backup_side_file} - {None}
        assert set(tmp_path.iterdir()) == written
        assert_backups_work(split)
        winners.add(tuple(sorted(saves)))
        if fuse.left >= 0:
            break
    assert moment > 30
    assert winners == ({("first",)} if target == "net.onnx" else {("first",), ("first", "second")})


@posix_only
def test_a_lock_on_a_file_that_its_holder_has_removed_does_not_count(split, monkeypatch):
    import fcntl

    flock = fcntl.flock
    with ExitStack() as holder, ExitStack() as newcomer:

        def hand_over_first(*arguments):
            monkeypatch.setattr(fcntl, "flock", flock)
            holder.close()
            newcomer.enter_context(atomic.locked(split))
            flock(*arguments)

        holder.enter_context(atomic.locked(split))
        monkeypatch.setattr(fcntl, "flock", hand_over_first)
        with pytest.raises(OnnxLspError, match="another save"):
            save_model(cleaned(split), split)
