"""Mends a checked file on disk. One that cannot be fixed or written stays as it was."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

from lsp_server.base.diagnostics import Diagnostic, Fix, TextEdit, edited_text
from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import FileChangedError, read_bytes
from lsp_server.base.filtering import is_ignored
from lsp_server.base.text import Text, decode
from lsp_server.base.wording import plural
from lsp_server.document.model_document import ModelDocument, open_document
from lsp_server.model.saving import replace_text
from lsp_server.operations.fixing import CUT_SHORT, MOST_ROUNDS, fix_all, fixable_findings
from lsp_server.operations.saving import save_edited
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.snapshot import SourceDocument
from lsp_server.workspace.source_checking import check_source
from lsp_server.workspace.source_texts import read_source


class Mended(NamedTuple):
    diagnostics: tuple[Diagnostic, ...]
    """Those of the file as it is afterwards."""
    notes: Sequence[str] = ()
    """What to tell the user."""
    is_refused: bool = False
    """Whether a fix that was asked for could not be made or written."""


def mend_model(document: ModelDocument, unsafe: bool) -> Mended:
    if not fixable_findings(document):
        return Mended(document.diagnostics)
    path, details = document.path, ""
    try:
        fixed = fix_all(document, unsafe)
        if fixed.applied:
            saved = save_edited(document, fixed.document, path, backup=document.written is None)
            details = ". " + " ".join(saved.notes) if saved.notes else ""
            document = open_document(path, document.settings).with_weights_scanned()
    except OnnxLspError as error:
        return Mended(document.diagnostics, [f"not fixed. {error}"], is_refused=True)
    notes = _summary(fixed.applied, fixed.unsafe_left, details) + fixed.notes
    return Mended(document.diagnostics, notes, is_refused=bool(fixed.refusals))


def mend_source(original: SourceDocument, host: RecordingHost, unsafe: bool) -> Mended:
    document = original
    applied: Counter[str] = Counter()
    # Fixes that overlap wait for the next round, as do those that another one brings to light.
    for _ in range(MOST_ROUNDS):
        edits: list[TextEdit] = []
        for diagnostic in _fixable(document):
            fix = _chosen_fix(diagnostic, unsafe)
            if fix and not any(new.span.overlaps(old.span) for new in fix.edits for old in edits):
                edits += fix.edits
                applied[diagnostic.rule] += 1
        if not edits:
            break
        document = check_source(edited_text(document.text, edits), host, document.settings)
    left = [
        found for found in _fixable(document) if _chosen_fix(found, True) and not _chosen_fix(found, unsafe)
    ]
    try:
        if applied:
            _write(original.text, document.text)
    except OnnxLspError as error:
        return Mended(original.diagnostics, [f"not fixed. {error}"], is_refused=True)
    return Mended(document.diagnostics, _summary(applied, len(left)) + [CUT_SHORT] * bool(edits))


def _summary(applied: Counter[str], unsafe_left: int, details: str = "") -> list[str]:
    kinds = ", ".join(f"{count:,} {rule}" for rule, count in applied.items())
    left = [f"--unsafe-fixes would fix {plural(unsafe_left, 'more finding')}"] if unsafe_left else []
    return [f"fixed {kinds}{details}", *left] if applied else left


def _write(old: Text, new: Text) -> None:
    """Refuses unless the file still says `old`."""
    if not old.cells:
        replace_text(old.path, old.content, new.content, old.encoding)
        return
    content = decode(read_bytes(old.path))
    if read_source(old.path).content != old.content:
        raise FileChangedError(old.path)
    replace_text(old.path, content, _notebook_with(content, old, new))


def _fixable(document: SourceDocument) -> list[Diagnostic]:
    """The analysis's own diagnostics, since the document folds very many into one."""
    path, settings = document.text.path, document.settings
    return [
        found
        for found in document.analysis.diagnostics
        if found.fixes
        and found.location.path == path
        and not is_ignored(found.rule, path, found.subject, settings)
    ]


def _chosen_fix(diagnostic: Diagnostic, unsafe: bool) -> Fix | None:
    """The fixes of a diagnostic are alternatives, the likeliest first."""
    safe = next((fix for fix in diagnostic.fixes if fix.safe), None)
    return safe or (diagnostic.fixes[0] if unsafe else None)


def _notebook_with(content: str, old: Text, new: Text) -> str:
    """The notebook's JSON with the new cells, in the layout that it has."""
    notebook = json.loads(content)
    plain = content.replace("\r\n", "\n").strip()
    layouts = (
        partial(json.dumps, indent=i, ensure_ascii=a) for i, a in product((1, 2, 4, None), (False, True))
    )
    if (dump := next((layout for layout in layouts if layout(notebook) == plain), None)) is None:
        raise OnnxLspError("Writing this notebook would change the layout of its JSON. Fix it in the editor")
    for before, after in zip(old.cells, new.cells, strict=True):
        if (source := new[after.span]) != old[before.span]:
            cell = notebook["cells"][after.number - 1]
            cell["source"] = source if isinstance(cell["source"], str) else source.splitlines(keepends=True)
    return dump(notebook).replace("\n", Text(old.path, content).newline) + content[len(content.rstrip()) :]
