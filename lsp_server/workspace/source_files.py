"""Reads Python files and notebooks into one text each."""

import json
from collections.abc import Iterable
from pathlib import Path

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.files import UnreadableFileError, read_bytes, stamp_of
from lsp_server.base.text import PYTHON_SUFFIXES, Cell, Span, Text, declared_encoding, decode
from lsp_server.base.wording import byte_size, quote

NOTEBOOK_SUFFIX = ".ipynb"
MOST_SOURCE_BYTES = 4 << 20
# A notebook holds its outputs too, images among them.
MOST_NOTEBOOK_BYTES = 128 << 20


class SourceTooLargeError(OnnxLspError):
    pass


def is_source_path(path: Path) -> bool:
    return path.suffix.lower() in PYTHON_SUFFIXES or path.suffix.lower() == NOTEBOOK_SUFFIX


def read_source(path: Path) -> Text:
    is_notebook = path.suffix.lower() == NOTEBOOK_SUFFIX
    most = MOST_NOTEBOOK_BYTES if is_notebook else MOST_SOURCE_BYTES
    if (stamp := stamp_of(path)) and stamp.size > most:
        raise SourceTooLargeError(
            f"{quote(path.name)} is larger than {byte_size(most)}, so it is not checked"
        )
    data = read_bytes(path)
    content = decode(data, declared_encoding(path, data))
    return join_cells(path, _code_cells(path, content)) if is_notebook else Text(path, content)


def join_cells(path: Path, cells: Iterable[tuple[int, str, str | None]]) -> Text:
    """The text of a notebook, from each code cell's number, content and URI."""
    contents, joined, start = [], [], 0
    for number, content, uri in cells:
        # A lone carriage return at the end would merge with the line break that we add.
        contents.append(content + ("\r\n" if content.endswith("\r") else "\n"))
        joined.append(Cell(Span(start, start + len(content)), number, uri))
        start += len(contents[-1])
    return Text(path, "".join(contents), tuple(joined))


def _code_cells(path: Path, content: str) -> list[tuple[int, str, None]]:
    if not content.strip():
        return []
    try:
        notebook = json.loads(content)
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        if not language.lower().startswith("python"):
            return []
        cells = enumerate(notebook["cells"], 1)
        return [
            (number, "".join(cell["source"]), None) for number, cell in cells if cell["cell_type"] == "code"
        ]
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno} is not valid JSON"
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
        cause = "it has no list of cells as in notebook format 4"
    raise UnreadableFileError(f"Cannot read the notebook {quote(path.name)}: {cause}")
