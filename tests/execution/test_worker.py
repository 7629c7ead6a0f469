import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.work import Cancelled, on_checkpoint
from lsp_server.execution.worker import Worker, WorkerError
from lsp_server.operations.running.jobs import Request, perform
from lsp_server.operations.running.observing import run_model
from tests.support.models import document_of

ENDLESS = """net (float[1] x) => (float[1] y) <bool yes = {1}> {
    y = Loop ("", yes, x) <body = again (int64 i, bool c, float[1] h) => (bool d, float[1] n) {
        d = Identity (c)  n = Neg (h) }> }"""


def test_the_telemetry_of_onnxruntime_is_off(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    with Worker() as worker:
        assert worker.call(os.getenv, "ORT_DISABLE_TELEMETRY") == "1"


def test_a_crash_is_explained():
    with Worker() as worker, pytest.raises(WorkerError, match="onnxruntime crashed while loading it"):
        worker.announce("loading it")
        worker.call(os._exit, 3)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal")
def test_being_killed_points_to_memory():
    with Worker() as worker, pytest.raises(WorkerError, match="lack of memory"):
        worker.call(signal.raise_signal, signal.SIGKILL)


def test_a_tensor_that_fits_no_memory():
    huge = "<int64[2] s = {1000000000, 1000000}> { big = Expand (x, s)  y = ReduceSum (big) }"
    with Worker() as worker, pytest.raises(WorkerError, match="not enough memory"):
        run_model(worker, document_of(f"net (float[1] x) => (float[1, 1] y) {huge}"))


def test_a_model_that_never_ends_is_stopped():
    with Worker(time_limit=0.5) as worker, pytest.raises(WorkerError, match=r"after 0.5 s while.*--timeout"):
        run_model(worker, document_of(ENDLESS))


def test_no_flag_is_offered_where_the_time_limit_cannot_be_set(monkeypatch):
    monkeypatch.setattr("lsp_server.execution.worker.TIME_LIMIT", 0.1)
    with pytest.raises(WorkerError, match=r"only slow, try smaller inputs$"):
        perform(document_of(ENDLESS), Request("run"))


def test_cancelling_kills_it_and_removes_its_files():
    def cancel():
        if activities and activities[-1].startswith("running"):
            raise Cancelled

    activities = []
    with pytest.raises(Cancelled), Worker(lambda *progress: activities.append(progress[2])) as worker:
        pid = worker.call(os.getpid)
        with on_checkpoint(cancel):
            run_model(worker, document_of(ENDLESS))
    assert not psutil.pid_exists(pid) and not worker.scratch.exists()


def test_it_does_not_outlive_a_parent_that_is_killed():
    script = f"""
import os
from lsp_server.execution.worker import Worker
from lsp_server.operations.running.jobs import Request, perform
from lsp_server.operations.running.observing import run_model
from tests.support.models import document_of
worker = Worker(lambda *step: step[2].startswith("running") and print(pid, worker.scratch, flush=True))
pid = worker.call(os.getpid)
run_model(worker, document_of({ENDLESS!r}))
"""
    root = Path(__file__).parents[2]
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, cwd=root, start_new_session=True
    ) as parent:
        pid, scratch = parent.stdout.readline().strip().split(" ", 1)
        child = psutil.Process(int(pid))
        # A closing terminal, or a time limit in CI, signals the whole group.
        os.killpg(parent.pid, signal.SIGKILL)

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    deadline = time.monotonic() + 60
    while not has_ended() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert has_ended() and not Path(scratch).exists()


def test_nothing_is_imported_from_the_current_folder(tmp_path, monkeypatch):
    for name in ("numpy", "onnxruntime", "queue", "sitecustomize", "lsp_server"):
        (tmp_path / f"{name}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([".", str(tmp_path)]))
    monkeypatch.setattr(sys, "path", ["", str(tmp_path), *sys.path])
    with Worker() as worker:
        assert (
            "y" in run_model(worker, document_of("net (float[1] x) => (float[1] y) { y = Neg (x) }")).tensors
        )
    assert not (tmp_path / "ran").exists()


def test_without_onnxruntime_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(OnnxLspError, match="pip install onnxruntime"):
        Worker()
