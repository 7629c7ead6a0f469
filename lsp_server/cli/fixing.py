"""`check --fix`: mends one checked file on disk, and says on stderr what it did."""

import sys
from collections import Counter
from pathlib import Path

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import plural, printable
from lsp_server.cli.arguments import shown_path
from lsp_server.document.model_document import ModelDocument, open_document
from lsp_server.operations.fixing import fix_all, fixable_findings
from lsp_server.operations.saving import save_edited
from lsp_server.workspace.snapshot import SourceDocument
from lsp_server.workspace.source_fixing import fix_source, write_source

Document = ModelDocument | SourceDocument


def fix_document(document: Document, unsafe: bool) -> Document:
    """The document as it is afterwards. A file that cannot be fixed or written stays as it was."""
    path = document.path if isinstance(document, ModelDocument) else document.text.path
    try:
        if isinstance(document, ModelDocument):
            return _fix_model(document, unsafe) if fixable_findings(document) else document
        return _fix_source(document, unsafe)
    except OnnxLspError as error:
        _say(path, f"not fixed. {error}")
        return document


def _fix_model(document: ModelDocument, unsafe: bool) -> ModelDocument:
    path, fixed = document.path, fix_all(document, unsafe)
    details = ""
    if fixed.applied:
        saved = save_edited(document, fixed.document, path, backup=document.written is None)
        details = f". The old model is kept as {printable(saved.backup.name)}" if saved.backup else ""
        details += f". The weights are now in {printable(saved.side_file.name)}" if saved.side_file else ""
    _report(path, fixed.applied, fixed.unsafe_left, details)
    for rule, reason in fixed.refusals.items():
        _say(path, f"{rule} not fixed. {reason}")
    return open_document(path, document.settings).with_weights_scanned() if fixed.applied else document


def _fix_source(document: SourceDocument, unsafe: bool) -> SourceDocument:
    fixed = fix_source(document, unsafe)
    if fixed.applied:
        write_source(document.text, fixed.document.text)
    _report(document.text.path, fixed.applied, fixed.unsafe_left)
    return fixed.document


def _report(path: Path, applied: Counter[str], unsafe_left: int, details: str = "") -> None:
    if applied:
        kinds = ", ".join(f"{count:,} {rule}" for rule, count in applied.items())
        _say(path, f"fixed {kinds}{details}")
    if unsafe_left:
        _say(path, f"--unsafe-fixes would fix {plural(unsafe_left, 'more finding')}")


def _say(path: Path, message: str) -> None:
    print("\n".join(map(printable, f"{printable(shown_path(path))}: {message}".split("\n"))), file=sys.stderr)
