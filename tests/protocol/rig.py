"""The workspace on the test's own thread and clock, so that a test can say what happens in mid-job."""

import pytest

from lsp_server.base.text import Text
from lsp_server.callers.languages import is_source_path
from lsp_server.ide.cards import model_card
from lsp_server.protocol.scheduler import Scheduler
from lsp_server.workspace.live import Workspace
from lsp_server.workspace.projects import Projects

_MOST_JOBS = 20_000


class EndlessWork(BaseException):
    pass


class Rig(Scheduler):
    """Both the workspace's scheduler and its listener."""

    def __init__(self, folder, is_watched=True):
        self.now = 0.0
        super().__init__(lambda: self.now)
        self.folder = folder
        self.on_checkpoint = lambda: None
        self.diagnostics = {}
        self.changes = []
        self._jobs_run = 0
        self.workspace = Workspace(self, self, model_card)
        self.workspace.is_watched = is_watched
        self.configure({})

    def configure(self, settings):
        self.workspace.configure(Projects([self.folder], {self.folder: settings}))

    def wait(self, seconds=1):
        """Lets time pass. The default is too short for the poll, which would hide a lost event."""
        for _ in range(round(seconds * 10)):
            self.run_due()
            self.now += 0.1

    def edit(self, path, content):
        edit = self.workspace.edit_source if is_source_path(path) else self.workspace.edit_model
        edit(path, None if content is None else Text(path, content))

    def touched(self, *paths):
        self.workspace.files_changed(paths)

    def rules(self, path):
        return sorted(found.rule for found in self.diagnostics.get(path, ()))

    def diagnosed(self, path, diagnostics, buffer):
        inputs = self.workspace.inputs
        if buffer is (inputs.model_buffers | inputs.source_buffers).get(path):
            self.diagnostics[path] = diagnostics

    def changed(self, path):
        self.changes.append(path)

    def progressed(self, done, total):
        assert done <= total

    def misconfigured(self, problem):
        raise AssertionError(problem)

    def _checkpoint(self):
        self.on_checkpoint()
        super()._checkpoint()

    def _run(self, job):
        self._jobs_run += 1
        if self._jobs_run > _MOST_JOBS:
            raise EndlessWork
        super()._run(job)
        if isinstance(failure := job.outcome.exception(), Exception):
            pytest.fail(f"The job {job.key} raised {failure!r}")
