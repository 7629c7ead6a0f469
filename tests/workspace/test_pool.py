import multiprocessing
import os
import signal
import subprocess
import sys

import psutil
import pytest

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.settings import Settings
from lsp_server.workspace import batch, pool
from tests.protocol.samples import BROKEN, CALLER, GOOD, WASTEFUL, chain, export, write
from tests.support.terminal import run


@pytest.fixture
def pools(tmp_path, monkeypatch):
    """The size of each pool that is started, on a machine with two cores."""
    monkeypatch.chdir(tmp_path)
    sizes, check = [], pool.check_in_workers

    def spy(models, disk, workers):
        sizes.append(workers)
        return check(models, disk, workers)

    monkeypatch.setattr(pool, "affordable_workers", lambda: 2)
    monkeypatch.setattr(pool, "check_in_workers", spy)
    for name, model in (("a", WASTEFUL), ("b", chain(500)), ("c", BROKEN), ("net", GOOD)):
        export(tmp_path / f"{name}.onnx", model)
    return sizes


def test_a_few_small_models_get_no_workers(pools):
    assert (run("check").status, pools) == (1, [])


def test_workers_give_the_same_output_and_fill_the_cache(tmp_path, pools, monkeypatch):
    monkeypatch.setattr(batch, "_WORKER_SECONDS", 1e-6)
    write(tmp_path / "run.py", CALLER)
    for name in ("signal", "multiprocessing", "pickle"):
        write(tmp_path / f"{name}.py", "open('ran', 'w')")
    expected = run("check", "--jobs", "1", "--no-cache")
    assert pools == []
    assert run("check") == run("check") == expected
    assert pools == [2]
    assert not (tmp_path / "ran").exists()


def test_fixes_are_made_one_at_a_time(pools, monkeypatch):
    monkeypatch.setattr(batch, "_WORKER_SECONDS", 1e-6)
    assert "fixed 1 unused-initializer" in run("check", "--fix").stderr
    assert pools == []


def test_jobs_must_be_a_count():
    assert run("check", "--jobs", "0").status == 2


class Fatal(Settings):
    """Ends the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (9,)


def test_a_dead_worker_is_a_clear_error(tmp_path):
    with pytest.raises(OnnxLspError, match=r"worker process died.*'net.onnx'.*--jobs 1"):
        list(pool.check_in_workers({tmp_path / "net.onnx": Fatal()}, None, 2))
    assert multiprocessing.active_children() == []


_STOPPED_MIDWAY = """
import sys, time
from lsp_server.cli import main, progress
from lsp_server.workspace import batch, pool

batch._WORKER_SECONDS, pool.affordable_workers = 1e-6, lambda: 2
progress._Bar.__call__ = lambda *_: (print(flush=True), time.sleep(100))
sys.exit(main.main(["check"]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Needs signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_no_worker_outlives_the_command(pools, name, status):
    with subprocess.Popen(
        [sys.executable, "-c", _STOPPED_MIDWAY],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        command.stdout.readline()
        assert len(psutil.Process(command.pid).children()) >= 2
        (os.killpg if name == "SIGINT" else os.kill)(command.pid, getattr(signal, name))
        # The workers share the pipes, so these end only when all of them have.
        _, errors = command.communicate(timeout=60)
    assert command.returncode == status
    assert b"Traceback" not in errors
