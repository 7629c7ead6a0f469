"""Changes the name of a tensor where a config spells it."""

from collections.abc import Sequence
from pathlib import Path

from lsp_server.base.diagnostics import TextEdit
from lsp_server.base.text import Location
from lsp_server.callers.analysis import Mark
from lsp_server.callers.name_uses import NameUse, Respelling
from lsp_server.callers.remedies import Rename
from lsp_server.callers.triton.config import Config
from lsp_server.callers.triton.textproto import string_literal


def name_uses(config: Config, marks: Sequence[Mark], server: Config, models: Sequence[Path]) -> list[NameUse]:
    """`server` is the config that serves `models`: this one, or that of a member of this ensemble."""
    doubt = "cc_model_filenames picks no other file" if server.root.messages("cc_model_filenames") else None
    places = ((mark.tensors[0], Location(config.text, mark.span)) for mark in marks if mark.kind == "name")
    return [NameUse(name, tuple(models), place, place, doubt) for name, place in places]


def respell(spelling: Location, rename: Rename) -> Respelling | None:
    return Respelling((TextEdit(spelling.span, string_literal(rename.new)),)) if spelling.span else None
