"""Every rule's page: its form, its examples, and the manual that is generated from it."""

import re
import runpy
from pathlib import Path

import pytest

from lsp_server import rules
from lsp_server.document.configuration import configuration_for
from lsp_server.rules.runner import FAMILIES, rules_of
from tests.rules.oracle import has_error, runs
from tests.support.cases import assert_diagnostics, check_case

ROOT = Path(__file__).parents[2]
PAGES = {rule.page.name: (family, rule.page) for family in FAMILIES for rule in rules_of(family)}
# No text can show these. Tests with files do.
WITHOUT_EXAMPLE = {
    *("internal-error", "invalid-tensor", "limit-exceeded"),
    *("model-too-large", "not-a-model", "unreadable-file"),
}
# These run with a custom operator, or on an older release.
WARNINGS_THAT_FAIL = {"undefined-function", "duplicate-function"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.text, re.DOTALL | re.MULTILINE)


EXAMPLES = [
    pytest.param(family, page, source, id=f"{name}-{index}")
    for name, (family, page) in PAGES.items()
    for index, source in enumerate(blocks(page, "onnx"))
]


def test_every_package_of_rules_is_run():
    packages = {path.parent.name for path in Path(rules.__file__).parent.glob("*/__init__.py")}
    assert packages == set(FAMILIES)


@pytest.mark.parametrize("name", PAGES)
def test_page_has_a_summary_and_shows_its_rule(name):
    family, page = PAGES[name]
    assert (Path(rules.__file__).parent / family / f"{name.replace('-', '_')}.py").is_file()
    assert page.text.split("\n\n")[0].endswith(".") and "\n" not in page.text.split("\n\n")[0]
    assert re.search(rf"# \w+: {name}", page.text) or name in WITHOUT_EXAMPLE


@pytest.mark.parametrize(("family", "page", "source"), EXAMPLES)
def test_example(family, page, source):
    document = check_case(source)
    if family == "runtime":
        assert page.name == "machine-specific" or not runs(document.model.proto)
    elif family in ("usage", "structure", "data") and page.name not in WARNINGS_THAT_FAIL:
        assert runs(document.model.proto) != has_error(document)


def test_example_of_settings(tmp_path):
    (source,) = blocks(PAGES["invalid-setting"][1], "toml")
    (tmp_path / "pyproject.toml").write_text(source)
    diagnostics = configuration_for(tmp_path).diagnostics
    assert_diagnostics(diagnostics[0].location.text, diagnostics)


def test_manual_is_current():
    expected = runpy.run_path(str(ROOT / ".ci" / "write_rule_pages.py"))["documents"]()
    paths = [ROOT / "docs" / "rules.md", *(ROOT / "docs" / "rules").iterdir()]
    written = {path: path.read_text(encoding="utf-8") for path in paths}
    stale = sorted(path.name for path in {*expected, *written} if expected.get(path) != written.get(path))
    assert not stale, "Run: python .ci/write_rule_pages.py"
