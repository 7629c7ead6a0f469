"""Completion of a model's path, in a string that may be only the end of it.

The statement is half typed, so the analysis has not run it. What stands before the string is read here, as
far as constants, `__file__`, `pathlib` and `os.path` go.
"""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress

from lsp_server.base.text import Span
from lsp_server.callers.linking import HOLE
from lsp_server.ide.sources.cursor import Cursor
from lsp_server.workspace.snapshot import SourceDocument

_CURSOR = "<cursor>"
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_LOADS = re.compile(r"(?:InferenceSession|onnx\.load(?:_model)?|readNetFromONNX)$")
_PATH_VARIABLE = re.compile(r"(?i)(?:onnx\w*|model_?(?:path|file)\w*)(?:\s*:\s*\w+)?\s*=[^=]*$")
_JOINS = ("Path", "PurePath", "PosixPath", "join", "joinpath")
_KEEPS = ("str", "fspath", "abspath", "realpath", "normpath", "resolve", "absolute", "as_posix")
_MOST_NAMES = 20
_MOST_LINES = 8


def path_start(document: SourceDocument, cursor: Cursor, string: Span) -> tuple[str, Span] | None:
    """If a model's path belongs in the string: what stands before it, and the text that it replaces."""
    content = document.text.content
    is_template = "f" in content[max(string.start - 3, 0) : string.start - 1].lower()
    fields = re.match(r".*\}/?", document.text[string]) if is_template else None
    span = Span(string.start + (fields.end() if fields else 0), string.end)
    closers = "".join(_CLOSERS[bracket.character] for bracket in reversed(cursor.brackets))
    code = f"{content[cursor.start : span.start]}{_CURSOR}{content[string.start - 1]}{closers}".lstrip()
    tree = _parsed(code) or _parsed(f"{code}: pass")
    paths = (_Reader(document, cursor.start).text(node) for node in _around_cursor(tree))
    path = next((path for path in paths if path.endswith(_CURSOR)), _CURSOR)
    before = path.removesuffix(_CURSOR)
    is_loaded = any(_LOADS.search(bracket.callee) and bracket.index == 0 for bracket in cursor.brackets)
    is_built = bool(cursor.brackets) and cursor.brackets[-1].callee.endswith(
        ("Path", "path.join", "joinpath")
    )
    is_named = _PATH_VARIABLE.search(content, max(cursor.start, string.start - 200), string.start)
    is_direct = not cursor.brackets or is_built or bool(before) or _LOADS.search(cursor.brackets[-1].callee)
    is_path = (is_built or before.endswith("/")) and HOLE not in before
    return (before, span) if is_path or ((is_loaded or is_named) and is_direct) else None


def _parsed(code: str) -> ast.Module | None:
    with (
        suppress(SyntaxError, ValueError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.parse(code)
    return None


def _around_cursor(tree: ast.AST | None) -> Iterator[ast.expr]:
    """The expressions that hold the cursor, outermost first."""
    while tree:
        if isinstance(tree, ast.expr):
            yield tree
        tree = next(filter(_holds_cursor, ast.iter_child_nodes(tree)), None)


def _holds_cursor(tree: ast.AST) -> bool:
    return any(isinstance(node, ast.Constant) and _CURSOR in str(node.value) for node in ast.walk(tree))


class _Reader:
    """Works out a path from its spelling, with a hole for each part that is not known."""

    def __init__(self, document: SourceDocument, offset: int) -> None:
        self._text, self._offset, self._names_left = document.text, offset, _MOST_NAMES

    def text(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Name("__file__"):
                return self._text.path.as_posix()
            case ast.JoinedStr(pieces):
                return "".join(map(self.text, pieces))
            case ast.FormattedValue(inner):
                return self.text(inner)
            case ast.BinOp(left, ast.Div(), right):
                return posixpath.join(self.text(left), self.text(right))
            case ast.BinOp(left, ast.Add(), right):
                return self.text(left) + self.text(right)
            case ast.Attribute(inner, "parent"):
                return _above(self.text(inner), 1)
            case ast.Subscript(ast.Attribute(inner, "parents"), ast.Constant(int(count))):
                return _above(self.text(inner), count + 1)
            case ast.Call(ast.Name(name), arguments):
                return self._call(name, arguments)
            case ast.Call(ast.Attribute(owner, name), arguments):
                is_of_module = name in ("Path", "fspath") or ast.unparse(owner) in ("os.path", "path", "osp")
                return self._call(name, arguments if is_of_module else [owner, *arguments], not is_of_module)
            case ast.Name() | ast.Attribute():
                return self._variable(ast.unparse(node))
        return HOLE

    def _call(self, name: str, arguments: list[ast.expr], is_method: bool = False) -> str:
        if name in ("cwd", "getcwd"):
            return "."
        if name in _JOINS and not (is_method and name == "join"):
            return posixpath.join("", *map(self.text, arguments))
        if arguments and (name in _KEEPS or name == "dirname"):
            return _above(self.text(arguments[0]), name == "dirname")
        return HOLE

    def _variable(self, name: str) -> str:
        """The value of the last assignment before the cursor."""
        self._names_left -= 1
        content = self._text.content
        assignment = re.compile(rf"^[ \t]*{re.escape(name)}[ \t]*(?::[^=\n]*)?=(?!=)[ \t]*", re.MULTILINE)
        found = [*assignment.finditer(content, 0, self._offset)] if self._names_left > 0 else []
        lines = content[found[-1].end() : self._offset].split("\n", _MOST_LINES)[:-1] if found else []
        trees = (_parsed("\n".join(lines[: count + 1])) for count in range(len(lines)))
        match next(filter(None, trees), None):
            case ast.Module([ast.Expr(value)]):
                later, self._offset = self._offset, found[-1].start()
                text, self._offset = self.text(value), later
                return text
        return HOLE


def _above(path: str, count: int) -> str:
    if HOLE in path and count:
        return HOLE
    return posixpath.normpath(posixpath.join(path, *[".."] * min(count, _MOST_NAMES))) if count else path
