"""The languages of calling code. Their plain facts are in languages.json, which the extension reads too.

Every check imports this module, so it imports a front end only when there is a file for it.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsp_server.base.text import Location, Span, Text, decode

if TYPE_CHECKING:
    from lsp_server.callers.analysis import SourceAnalysis
    from lsp_server.callers.host import Host
    from lsp_server.callers.name_uses import Respelling
    from lsp_server.callers.remedies import Rename


def _read_plain(path: Path, data: bytes) -> Text:
    return Text(path, decode(data))


def _later(module: str, function: str) -> Callable[..., Any]:
    """A function of a front end, which is imported when it is first called."""
    return lambda *arguments: getattr(import_module(f"lsp_server.callers.{module}"), function)(*arguments)


@dataclass(frozen=True, eq=False)
class Language:
    could_use_models: Callable[[str], bool]
    """A quick test of a closed file's content, which spares most files the analysis."""
    analyse: "Callable[[Text, Host], SourceAnalysis]"
    noun: str
    """What the terminal's summary calls one file."""
    read: Callable[[Path, bytes], Text] = _read_plain
    respell: "Callable[[Location, Rename], Respelling | None]" = lambda *_: None
    """Changes one spelling of a tensor's name. None if that cannot be done."""
    bare_keys: Callable[[Text, str], Iterable[Span]] | None = None
    """Finds a name as a key without quotes, in a language where `results.logits` may name an output."""
    is_generated: Callable[[Text], bool] = lambda _: False
    """Whether a tool made the file, as a bundler does, so that nobody expects it to be checked."""
    suffixes: Sequence[str] = ()
    file_names: Sequence[str] = ()
    """Whole names. They count for more than what an editor calls the file."""
    editor_ids: Sequence[str] = ()
    notebook_suffixes: Sequence[str] = ()
    cell_ids: Sequence[str] = ()
    sign_of_onnx: str | None = None
    """A pattern for text that makes the extension start the server, or offer to set it up."""
    is_presumed_relevant: bool = False
    """Whether a file with no such sign still starts the server, and counts in what `check` says."""
    is_searched: bool = True
    """False when a file is only looked at while it is open, or when the command line names it."""


_FACTS = json.loads(Path(__file__).with_suffix(".json").read_bytes())
PYTHON = Language(
    _later("python", "could_use_models"),
    _later("python", "analyse_source"),
    read=_later("python.files", "read_python"),
    respell=_later("python.renaming", "respell"),
    **_FACTS["python"],
)
JAVASCRIPT = Language(
    _later("javascript", "could_use_models"),
    _later("javascript", "analyse_source"),
    respell=_later("javascript.renaming", "respell"),
    bare_keys=_later("javascript.renaming", "keys_named"),
    is_generated=_later("javascript.files", "is_generated"),
    **_FACTS["javascript"],
)
TRITON = Language(
    # Even an empty config serves the model beside it.
    lambda _: True,
    _later("triton", "analyse_source"),
    respell=_later("triton.edits", "respell"),
    **_FACTS["triton"],
)
UNPARSED = Language(
    _later("unparsed", "could_use_models"), _later("unparsed", "analyse_source"), **_FACTS["unparsed"]
)
LANGUAGES = (PYTHON, JAVASCRIPT, TRITON, UNPARSED)

_BY_NAME = {name: each for each in LANGUAGES for name in each.file_names}
_BY_SUFFIX = {suffix: each for each in LANGUAGES for suffix in (*each.suffixes, *each.notebook_suffixes)}
_BY_ID = {name: each for each in LANGUAGES for name in (*each.editor_ids, *each.cell_ids)}
CELL_IDS = [name for each in LANGUAGES for name in each.cell_ids]
SEARCHED_SUFFIXES = [
    *(suffix for suffix, language in _BY_SUFFIX.items() if language.is_searched),
    *(Path(name).suffix for name in _BY_NAME),
]


def language_at(path: Path, editor_id: str = "") -> Language | None:
    """An editor may know the language of a file whose name does not tell."""
    return _BY_NAME.get(path.name) or _BY_ID.get(editor_id) or _BY_SUFFIX.get(path.suffix.lower())


def is_source_path(path: Path, editor_id: str = "") -> bool:
    return language_at(path, editor_id) is not None


def is_searched_path(path: Path) -> bool:
    return (language := language_at(path)) is not None and language.is_searched


def is_notebook_path(path: Path) -> bool:
    return any(path.suffix.lower() in language.notebook_suffixes for language in LANGUAGES)


def language_of(source: Text) -> Language:
    language = language_at(source.path, source.language_id)
    assert language, "Only files of a known language become sources"
    return language
