"""Finds the side files that a commit would leave behind. It rests on the index, so it is never cached."""

import os
from collections.abc import Iterator
from pathlib import Path

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.filtering import filter_diagnostics
from lsp_server.base.git import untracked_among
from lsp_server.base.settings import Settings
from lsp_server.base.text import Location
from lsp_server.base.wording import quote
from lsp_server.document.check_result import CheckResult


def with_untracked_side_files(result: CheckResult, root: Path, settings: Settings) -> CheckResult:
    """Takes the result of a model below `root` that git tracks."""
    found = filter_diagnostics(_diagnostics(result, root), settings)
    return result._replace(diagnostics=(*result.diagnostics, *found))


def _diagnostics(result: CheckResult, root: Path) -> Iterator[Diagnostic]:
    untracked = untracked_among(root, list(filter(os.path.isfile, result.side_files)))
    forgotten = set(untracked_among(root, untracked, "--exclude-standard"))
    for file in untracked:
        name = file.relative_to(result.path.parent).as_posix()
        lack = f"{quote(name)} holds data of this model, but git"
        if file in forgotten:
            severity, message = Severity.ERROR, f"{lack} does not track it, so a clone cannot load the model"
        else:
            # Weights that are too large for git are often ignored on purpose, and downloaded.
            severity, message = Severity.WARNING, f"{lack} ignores it, so a clone must get it another way"
        yield Diagnostic("missing-external-data", severity, message, Location.of_file(result.path), name)
