"""Reads Python files and notebooks into one text each."""

import io
import json
import tokenize
from pathlib import Path

from lsp_server.base.files import UnreadableFileError
from lsp_server.base.text import Text, decode, join_cells
from lsp_server.base.wording import quote


def read_python(path: Path, data: bytes) -> Text:
    if path.suffix.lower() == ".ipynb":
        return join_cells(path, _code_cells(path, decode(data)))
    encoding = _declared_encoding(data)
    return Text(path, decode(data, encoding), encoding=encoding)


def _declared_encoding(data: bytes) -> str | None:
    """The encoding other than UTF-8 that a Python file names in a comment, as in `# coding: latin-1`."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        # Python's registry also has codecs that are not for text, or that fail on odd bytes.
        data.decode(encoding, "replace")
    except (SyntaxError, LookupError, ValueError):
        return None
    return None if encoding.startswith("utf-8") else encoding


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
