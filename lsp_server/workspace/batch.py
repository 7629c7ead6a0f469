"""Checks files and folders once, for the command line."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from lsp_server.base.configuration import Configuration
from lsp_server.base.files import absolute, stamp_of
from lsp_server.base.filtering import is_excluded
from lsp_server.base.settings import Settings
from lsp_server.document.model_document import ModelDocument, open_document
from lsp_server.workspace.discovery import Found, discover
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.model_cache import ModelCache
from lsp_server.workspace.projects import Projects
from lsp_server.workspace.snapshot import SourceDocument
from lsp_server.workspace.source_files import is_source_path
from lsp_server.workspace.sources import SourceTexts, check_source_file

Checked = ModelDocument | SourceDocument | Configuration
Progress = Callable[[int, int, str], None]


def check_paths(
    paths: Sequence[Path], adjust: Callable[[Settings], Settings], progress: Progress | None = None
) -> Iterator[Checked]:
    """Yields each model, source and configuration once. A model that a source names is checked as well."""
    return _Batch([absolute(path) for path in paths], adjust).run(progress or (lambda *_: None))


class _Batch:
    def __init__(self, paths: list[Path], adjust: Callable[[Settings], Settings]) -> None:
        folders = [path for path in paths if path.is_dir()]
        self._files = [path for path in paths if not path.is_dir()]
        self._projects = Projects(folders, adjust=adjust)
        self._found: dict[Path, Found] = {}
        self._cache = ModelCache()
        self._texts = SourceTexts()

    def run(self, progress: Progress) -> Iterator[Checked]:
        models = {path for path in self._files if not is_source_path(path)}
        sources = {path for path in self._files if is_source_path(path)}
        for found in map(self._found_in, self._projects.roots):
            models.update(found.models)
            sources.update(found.sources)
        queue = [*sorted(models), *sorted(sources)]
        for done, path in enumerate(queue):
            progress(done, len(queue), path.name)
            if path not in sources:
                yield self._model(path).with_weights_scanned()
                continue
            root = self._root_of(path)
            host = RecordingHost(root, self._texts.get, self._model, partial(self._models_in, root))
            yield check_source_file(path, host, self._projects.settings_of(path))
            for named in sorted(host.models - models):
                models.add(named)
                if not is_excluded(named, self._projects.settings_of(named)):
                    yield self._model(named).with_weights_scanned()
        yield from self._projects.faulty_configurations().values()

    def _root_of(self, source: Path) -> Path:
        is_below = source.is_relative_to(Path.cwd())
        return self._projects.root_of(source) or (Path.cwd() if is_below else source.parent)

    def _found_in(self, root: Path) -> Found:
        if root not in self._found:
            discover(root, self._projects, self._found.setdefault(root, Found()))
        return self._found[root]

    def _models_in(self, root: Path) -> list[Path]:
        found = self._found_in(root)
        return sorted(found.models + found.ignored_models)

    def _model(self, path: Path) -> ModelDocument:
        document = self._cache.get(path)
        # A fix may have replaced the file since it was read.
        if document is None or document.stamp != stamp_of(path):
            self._cache.free_dropped()
            document = open_document(path, self._projects.settings_of(path))
            self._cache.put(document)
        return document
