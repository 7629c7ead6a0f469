"""The languages of calling code. Their plain facts are in languages.json, which the extension reads too.

Every check imports this module, so a front end must not import its parser until it has a file to analyse.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lsp_server.base.text import Text
from lsp_server.callers import python
from lsp_server.callers.analysis import SourceAnalysis
from lsp_server.callers.host import Host
from lsp_server.callers.python.files import read_python


@dataclass(frozen=True, eq=False)
class Language:
    read: Callable[[Path, bytes], Text]
    could_use_models: Callable[[str], bool]
    """A quick test of a closed file's content, which spares most files the analysis."""
    analyse: Callable[[Text, Host], SourceAnalysis]
    noun: str
    """What the terminal's summary calls one file."""
    suffixes: list[str]
    editor_ids: list[str]
    notebook_suffixes: list[str]
    cell_ids: list[str]
    sign_of_onnx: str
    """A pattern for text that makes the extension offer to set the server up."""


_FACTS = json.loads(Path(__file__).with_suffix(".json").read_bytes())
PYTHON = Language(read_python, python.could_use_models, python.analyse_source, **_FACTS["python"])
LANGUAGES = (PYTHON,)

BY_SUFFIX = {suffix: each for each in LANGUAGES for suffix in each.suffixes + each.notebook_suffixes}
_BY_ID = {name: each for each in LANGUAGES for name in each.editor_ids + each.cell_ids}
CELL_IDS = [name for each in LANGUAGES for name in each.cell_ids]


def is_source_path(path: Path, editor_id: str = "") -> bool:
    """An editor may know the language of a file whose name does not tell."""
    return path.suffix.lower() in BY_SUFFIX or editor_id in _BY_ID


def is_notebook_path(path: Path) -> bool:
    return any(path.suffix.lower() in language.notebook_suffixes for language in LANGUAGES)


def language_of(source: Text) -> Language:
    return _BY_ID.get(source.language_id) or BY_SUFFIX[source.path.suffix.lower()]
