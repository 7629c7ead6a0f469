"""No text makes the analysis fail or take long."""

import random
import subprocess
import sys

import pytest

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.errors import FATAL_BUGS_VARIABLE
from lsp_server.base.text import Text
from lsp_server.callers import certainty
from lsp_server.callers.python import analyse_source, could_use_models
from lsp_server.callers.rules import all_rules
from lsp_server.callers.rules.rule import Rule
from tests.callers.projects import IMPORTS, MODELS
from tests.callers.test_cases import CASES

FAULT = 'ort.InferenceSession("rows.onnx").run(None, {})\n'
HOSTILE = {
    "recursion": "def f(n):\n    return f(n + 1) + f(n + 2)\nf(0)",
    "doubling calls": "def f0(): pass\n"
    + "".join(f"def f{at + 1}(): f{at}(); f{at}()\n" for at in range(60))
    + "f15(); f60()",
    "deep brackets": "x = " + "[(" * 2000 + "1" + ")]" * 2000,
    "long chain": "x = np.ones(1)" + " + 1" * 5000 + "\ny = x" + ".copy()" * 3000,
    "long elif": "if sys.argv: pass\n" + "elif os.sep in sys.argv: x = 1\n" * 1500,
    "deep blocks": "".join(f"{' ' * at}for x{at} in sys.argv:\n" for at in range(150)) + " " * 150 + "y = 1",
    "nested loops": "n = 0\n"
    + "".join(f"{' ' * at}for _ in range(99):\n" for at in range(12))
    + " " * 12
    + "n += 1",
    "huge literal": "x = np.array([" + "1.5, " * 50_000 + "])",
    "huge numbers": "x = 9 ** 9 ** 9; y = [0] * 10 ** 8; z = np.ones((1 << 99, 1e999)); w = " + "9" * 5000,
    "huge repetition": "a = [[[[0] * 500] * 500] * 500] * 500\nnp.array(a if sys.argv else a * 1)",
    "doubling values": 'a = b = (1,); s = "x"\n'
    + "a = (a, a); b = (b, b); s = s + s\n" * 80
    + "c = a if os else b",
    "cycles": "a = []; a.append(a); d = {}; d[0] = d; np.array(a); unknown(a, d); a == [a]",
    "odd paths": r'ort.InferenceSession("\0\ud800.onnx"); ort.InferenceSession("/"); Path("").with_name("")',
}


@pytest.mark.parametrize("name", HOSTILE)
def test_what_comes_before_hostile_code_is_still_checked(project, name):
    _, analysis = project.analyse(FAULT + HOSTILE[name])
    assert [d.rule for d in analysis.diagnostics if d.rule != "limit-exceeded"] == ["missing-input"]


@pytest.mark.parametrize("link", [".sep", ".sep()", " + os"])
def test_a_long_condition_is_not_traced_to_its_end(project, link):
    _, analysis = project.analyse(f"if os{link * 5000}: {FAULT}")
    assert [(d.rule, d.severity) for d in analysis.diagnostics] == [("missing-input", Severity.WARNING)]


def test_a_large_enumeration_leaves_steps_for_the_code_after_it(project):
    members = "".join(f"    M{at} = {at}\n" for at in range(500))
    labels = ", ".join(f"Label({at})" for at in range(500))
    code = f"import enum\nclass Label(enum.Enum):\n{members}labels = [{labels}]\n"
    branches = "".join(f"{' ' * at}if sys.argv:\n" for at in range(8)) + " " * 8 + "use(labels)\n"
    _, analysis = project.analyse(code + branches + FAULT)
    assert [d.rule for d in analysis.diagnostics] == ["missing-input"]


def test_damaged_sources_cause_no_internal_error(project):
    chooser, codes = random.Random(0), [code for files in CASES.values() for code in files.values() if code]
    for name, model in MODELS.items():
        project.write(name, model)
    for _ in range(600):
        code = chooser.choice(codes)
        start = chooser.randrange(len(code))
        insertion = chooser.choice(
            [*"()[]{}:,.*=\"'\n\\\t#\ré", "", " if ", " for ", "lambda ", "None", "-1"]
        )
        damaged = code[:start] + insertion + code[start + chooser.choice((0, 1, 3, 10, 9999)) :]
        text = Text(project.root / "main.py", f"{IMPORTS}\n{damaged}")
        for diagnostic in analyse_source(text, project).diagnostics:
            assert diagnostic.location.span.end <= len(text.content)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_places_hold_with_any_line_break_and_alphabet(project, newline):
    project.write("mod èle.ONNX", MODELS["rows.onnx"])
    lines = [IMPORTS, "名前 = '😀'", 'ort.InferenceSession("mod èle.ONNX").run(', '    None, {"y": 名前})']
    text = Text(project.root / "main.py", newline.join(lines))
    (diagnostic,) = analyse_source(text, project).diagnostics
    assert text[diagnostic.location.span] == '"y"'


def test_the_prefilter_keeps_files_that_may_import_a_session():
    assert could_use_models("from engine import session")
    assert could_use_models("from . import engine")
    assert could_use_models("PATH = 'NET.ONNX'")
    assert not could_use_models("import os, numpy as np\nfrom pathlib import Path")


def test_listing_the_rules_loads_neither_the_parser_nor_the_interpreter():
    code = "import sys; from lsp_server.callers import python, rules; rules.rule_pages(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "tree_sitter" not in loaded
    assert "python.interpreter" not in loaded


def test_a_rule_that_fails_hides_no_other(project, monkeypatch):
    broken = Rule(RulePage("broken", Severity.ERROR, ""), lambda trace: 1 / 0)
    monkeypatch.setattr(certainty, "all_rules", lambda: (broken, *all_rules()))
    monkeypatch.delenv(FATAL_BUGS_VARIABLE)
    _, analysis = project.analyse(FAULT)
    assert [d.rule for d in analysis.diagnostics] == ["internal-error", "missing-input"]
    assert "running the rule broken" in analysis.diagnostics[0].message
