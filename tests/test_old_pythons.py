"""What the first releases of Python 3.11 get wrong stays out of the source. Debian 12 has 3.11.2."""

import ast
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "lsp_server"
TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?>)?|\)(?:(?:[*+?]|\{[\d,]+\})\+)?", re.DOTALL)


def repeats_a_plain_group_possessively(pattern):
    """Before 3.11.5, `(?:ab)*+` keeps what its last, failed round consumed. `(?>ab)*+` does not."""
    openers = []
    for token in TOKEN.findall(pattern):
        if token[0] == "(":
            openers.append(token)
        elif token[0] == ")" and (openers or ["("]).pop() != "(?>" and token != ")":
            return True
    return False


def strings_in(node):
    if isinstance(node, ast.JoinedStr):
        yield node.lineno, "".join(part.value for part in node.values if isinstance(part, ast.Constant))
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.lineno, node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings_in(child)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [(r"(?:a[(]b)*+", True), (r"(?>a(b)){2,4}+", False), (r"(?>(a)?+)*+", True), (r"\)++[)]*+(a)*", False)],
)
def test_such_a_repeat_is_recognised(pattern, expected):
    assert repeats_a_plain_group_possessively(pattern) == expected


def test_only_atomic_groups_are_repeated_possessively():
    assert not [
        f"{path.relative_to(PACKAGE)}:{line}"
        for path in PACKAGE.rglob("*.py")
        for line, text in strings_in(ast.parse(path.read_bytes()))
        if repeats_a_plain_group_possessively(text)
    ]
