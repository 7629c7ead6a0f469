from dataclasses import replace
from pathlib import Path

import pytest

from lsp_server.base.diagnostics import Diagnostic, Severity
from lsp_server.base.filtering import (
    FOLD_OVER,
    filter_diagnostics,
    fold_housekeeping,
    is_excluded,
    is_path_pattern,
)
from lsp_server.base.settings import Ignore, Settings
from lsp_server.base.text import Location

ROOT = Path("project").absolute()


def diagnostic(rule="dead-node", subject="layer[0].bias", severity=Severity.WARNING):
    return Diagnostic(
        rule, severity, f"About {subject}", Location.of_file(ROOT / "models" / "net.onnx"), subject
    )


def test_severities():
    settings = Settings(rules={"a": None, "b": Severity.ERROR})
    kept = filter_diagnostics(map(diagnostic, "abc"), settings)
    assert [(each.rule, each.severity) for each in kept] == [("b", "error"), ("c", "warning")]


@pytest.mark.parametrize(
    ("ignore", "is_silenced"),
    [
        (Ignore(rules=("dead-node",)), True),
        (Ignore(rules=("unused-input",)), False),
        (Ignore(paths=("models/",)), True),
        (Ignore(paths=("/net.onnx",)), False),
        (Ignore(subjects=("layer[0].bias",)), True),
        (Ignore(subjects=("layer[?].*",)), True),
        (Ignore(subjects=("layer",)), False),
        (Ignore(("dead-node",), ("*.onnx",), ("*.bias",)), True),
        (Ignore(("dead-node",), ("*.py",), ("*.bias",)), False),
    ],
)
def test_ignores(ignore, is_silenced):
    assert len(filter_diagnostics([diagnostic()], Settings(ROOT, ignore=(ignore,)))) == (not is_silenced)


@pytest.mark.parametrize(
    ("patterns", "path", "expected"),
    [
        (["old/"], "a/old/net.onnx", True),
        (["old/"], "a/old/", True),
        (["old/"], "a/old", False),
        (["./old"], "old/net.onnx", True),
        (["./old"], "a/old/net.onnx", False),
        (["a/**/*.onnx"], "a/b/c/net.onnx", True),
        (["*.onnx", "!keep.onnx"], "keep.onnx", False),
        (["project"], "net.onnx", False),
        (["*"], "./", False),
        (["*a" * 50 + "*b*"], "a" * 200, False),
        (["*a" * 50 + "*b*"], "a" * 200 + "b", True),
        (["**/a/" * 50 + "b/*"], "a/" * 200 + "net.onnx", False),
        (["**/a/" * 50 + "b/*"], "a/" * 200 + "b/net.onnx", True),
    ],
)
def test_excludes(patterns, path, expected):
    assert is_excluded(ROOT / path, Settings(ROOT, exclude=tuple(patterns)), path.endswith("/")) == expected


@pytest.mark.parametrize("pattern", ["models\\", "net[0-9.onnx", "[!]"])
def test_an_open_escape_or_bracket_is_no_pattern(pattern):
    assert not is_path_pattern(pattern)


def test_hundreds_of_one_kind_fold_into_one():
    many = [diagnostic(subject=f"n{index}") for index in range(500)]
    grave = diagnostic(severity=Severity.ERROR)
    folded, other = filter_diagnostics([*many, grave], Settings())
    assert (folded.message, other) == ("About n0 (and 499 more like it)", grave)
    assert folded.related[0].message == "About n1"


def test_ignored_diagnostics_do_not_count_towards_folding():
    many = [diagnostic(subject=f"n{index}") for index in range(FOLD_OVER + 1)]
    assert filter_diagnostics(many, Settings(ignore=(Ignore(subjects=("n0",)),))) == tuple(many[1:])


def test_housekeeping_folds_early_for_people_and_nothing_else_does():
    def several(rule, severity, count=4):
        return [replace(diagnostic(subject=f"n{n}"), rule=rule, severity=severity) for n in range(count)]

    waste = several("unused-initializer", Severity.WARNING)
    others = [
        *several("baked-size", Severity.WARNING),
        *several("dead-node", Severity.WARNING, 3),
        *several("unused-function", Severity.ERROR),
    ]
    assert filter_diagnostics(waste, Settings()) == tuple(waste)
    folded, *rest = fold_housekeeping([waste[0], *others, *waste[1:]])
    assert (folded.message, len(folded.related), rest) == ("About n0 (and 3 more like it)", 3, others)
