"""What a rule is.

A rule is one module, named for the offence, that defines `RULE`. The module's docstring is the rule's page
in the manual, and each `onnx` code block in it runs as a test.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.settings import Settings
from lsp_server.model.index import Model
from lsp_server.model.sites import Note, Site
from lsp_server.shapes import Inference


class Context(NamedTuple):
    model: Model
    inference: Inference
    settings: Settings


class Offence(NamedTuple):
    """What a check yields. The runner adds the rule's name and, unless one is given, its severity."""

    message: str
    site: Site
    subject: str | None = None
    notes: tuple[Note, ...] = ()
    severity: Severity | None = None


@dataclass(frozen=True)
class Rule:
    page: RulePage
    check: Callable[[Context], Iterable[Offence]] | None = None
    """None for a rule that the reader, the parser or the shape engine reports by itself."""
    reads_weights: bool = False
    """Whether it streams the weights, and so runs after the first diagnostics are out."""
