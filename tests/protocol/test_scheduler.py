import threading

import pytest

from lsp_server.base.work import Cancelled, checkpoint
from lsp_server.protocol.scheduler import Scheduler
from lsp_server.workspace.jobs import Priority


@pytest.fixture
def scheduler():
    scheduler = Scheduler()
    yield scheduler
    scheduler.stop(60)


def long_job(scheduler, key, priority):
    """Starts a job that passes checkpoints until it is released."""
    started, released = threading.Event(), threading.Event()

    def work():
        started.set()
        while not released.is_set():
            checkpoint()
        return "finished"

    job = scheduler.submit(key, priority, work)
    scheduler.start()
    started.wait()
    return job, released


def test_the_most_urgent_job_runs_first(scheduler):
    order = []
    jobs = [scheduler.submit(p, p, lambda p=p: order.append(p)) for p in reversed(Priority)]
    scheduler.start()
    jobs[0].outcome.result()
    assert order == list(Priority)


@pytest.mark.parametrize("priority", [Priority.BACKGROUND, Priority.INTERACTIVE])
def test_a_long_job_yields_to_an_edit_and_resumes(scheduler, priority):
    job, released = long_job(scheduler, "model", priority)
    scheduler.submit("edit", Priority.INTERACTIVE, released.set)
    assert job.outcome.result() == "finished"


def test_only_a_newer_version_cancels_a_job(scheduler):
    job, _ = long_job(scheduler, "model", Priority.BACKGROUND)
    assert scheduler.submit("model", Priority.NEEDED, lambda: None, supersede=False) is job
    newer = scheduler.submit("model", Priority.BACKGROUND, lambda: "newer")
    assert isinstance(job.outcome.exception(), Cancelled)
    assert newer.outcome.result() == "newer"
    assert scheduler.job("model") is None


def test_a_job_that_is_asked_for_while_it_runs_runs_again(scheduler):
    runs = []

    def work():
        runs.append(len(runs))
        if runs == [0]:
            scheduler.submit("model", Priority.NEEDED, work, supersede=False)

    scheduler.submit("model", Priority.NEEDED, work)
    scheduler.run_due()
    assert runs == [0, 1]


def test_a_queued_job_that_the_user_now_waits_for_passes_a_long_request(scheduler):
    scheduler.submit("model", Priority.BACKGROUND, lambda: released.set())
    job, released = long_job(scheduler, "drawing", Priority.INTERACTIVE)
    scheduler.submit("model", Priority.INTERACTIVE, lambda: None, supersede=False)
    assert job.outcome.result(60) == "finished"


def test_a_failing_job_harms_no_other(scheduler):
    job, released = long_job(scheduler, "model", Priority.BACKGROUND)
    failing = scheduler.submit("edit", Priority.INTERACTIVE, lambda: 1 / 0)
    assert isinstance(failing.outcome.exception(), ZeroDivisionError)
    released.set()
    assert job.outcome.result() == "finished"


def test_stopping_ends_every_job(scheduler):
    job, _ = long_job(scheduler, "model", Priority.NEEDED)
    queued = scheduler.submit("later", Priority.WEIGHTS, lambda: None, delay=3600)
    scheduler.stop(60)
    assert all(isinstance(each.outcome.exception(), Cancelled) for each in (job, queued))
