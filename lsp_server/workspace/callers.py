"""Finds the code that the rename of a model's input or output could affect, open in the editor or not."""

import os
from functools import partial
from pathlib import Path

from lsp_server.base.text import Text
from lsp_server.base.work import checkpoint
from lsp_server.callers.analysis import SourceAnalysis
from lsp_server.callers.following import Callers, is_same_model
from lsp_server.callers.languages import language_of
from lsp_server.document.model_document import ModelDocument
from lsp_server.model.reading import is_text_model_path, read_model_text
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.live import Workspace
from lsp_server.workspace.source_checking import check_source
from lsp_server.workspace.source_texts import source_on_disk


def find_callers(workspace: Workspace, model: Path, renamed: ModelDocument, name: str) -> Callers:
    """Analyses them afresh, since nothing is kept of closed files but what their diagnostics rest on."""
    buffers, projects = dict(workspace.inputs.source_buffers), workspace.inputs.projects
    texts: dict[Path, Text] = {}
    for path in sorted({*workspace.found_sources, *buffers}):
        checkpoint()
        if text := buffers.get(path) or source_on_disk(path):
            texts[path] = text

    def analyse(text: Text, stand_in: ModelDocument | None = None) -> SourceAnalysis:
        host = RecordingHost(
            projects.root_of(text.path) or text.path.parent,
            lambda path: texts.get(path) or source_on_disk(path),
            lambda path: stand_in if stand_in and is_same_model(path, model) else workspace.models.load(path),
            lambda: workspace.model_paths,
            workspace.sources.indexes,
            texts.__contains__,
        )
        return check_source(text, host, projects.settings_of(text.path)).analysis

    telling = {model, *(path for path, text in texts.items() if name in text.content)}
    analyses = {
        text: analyse(text)
        for path, text in texts.items()
        if (path in buffers or language_of(text).could_use_models(text.content))
        and workspace.sources.may_call_with(path, telling)
    }

    def obstacle(text: Text) -> str | None:
        if text.path not in texts:
            return "This file is outside the workspace, or excluded"
        return None if text.path in buffers else _obstacle_on_disk(text)

    return Callers(analyses, list(texts.values()), obstacle, partial(analyse, stand_in=renamed))


def _obstacle_on_disk(text: Text) -> str | None:
    if text.cells:
        return "A notebook follows only while it is open"
    if text.encoding or "\N{REPLACEMENT CHARACTER}" in text.content:
        return "This file is not in UTF-8, so it follows only while it is open"
    return None if os.access(text.path, os.W_OK) else "This file is read-only"


def is_on_disk(text: Text) -> bool:
    """Whether the file of a source or a text model still says this."""
    if is_text_model_path(text.path):
        return read_model_text(text.path)[0] == text.content
    return (found := source_on_disk(text.path)) is not None and found.content == text.content
