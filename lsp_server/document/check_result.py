"""What checking one file leaves. It holds no model, so it can be stored or sent to another process."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lsp_server.base.diagnostics import Diagnostic

if TYPE_CHECKING:
    from lsp_server.callers.coverage import ModelCall


class CheckResult(NamedTuple):
    path: Path
    diagnostics: tuple[Diagnostic, ...]
    noun: str | None = None
    """What a summary calls the file, such as "model". A file of settings is not counted."""
    fix_notes: Sequence[str] = ()
    dim_names: frozenset[str] = frozenset()
    """The dims of a model that a user may pin."""
    is_fix_refused: bool = False
    calls: "tuple[ModelCall, ...]" = ()
    """The calls of models in a source, as all the sources that lead to them together show them."""
