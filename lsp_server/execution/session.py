"""A whole model that is loaded in the worker."""

from pathlib import Path

from lsp_server.base.wording import quote
from lsp_server.execution import runtime
from lsp_server.execution.feeds import Trial
from lsp_server.execution.runtime import ModelError, Values
from lsp_server.execution.worker import Worker


class LoadedModel:
    """It replaces the worker's last one. `role` starts its messages, such as "The reference"."""

    def __init__(
        self, worker: Worker, path: Path, role: str, is_optimized: bool = False, profile: Path | None = None
    ) -> None:
        self._worker, self._role, self._name = worker, role, quote(path.name)
        worker.announce(f"loading {self._name}")
        try:
            worker.call(runtime.load, path, is_optimized, profile)
        except ModelError as error:
            raise ModelError(f"{role} does not load in onnxruntime: {error}") from error

    def run(self, trial: Trial) -> Values:
        self._worker.announce(f"running {self._name}")
        try:
            return self._worker.call(runtime.run_loaded, trial.feed)
        except ModelError as error:
            message = f"{self._role} fails in onnxruntime: {error}\nThat was at {trial.label}"
            raise ModelError(message) from error

    def end_profile(self) -> str:
        return self._worker.call(runtime.end_profile)

    def close(self) -> None:
        self._worker.call(runtime.unload)
