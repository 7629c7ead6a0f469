"""Runs the cases in `cases/`. A script must fail when it is run if, and only if, it gets an error."""

import json
import re
from pathlib import Path

import pytest

from lsp_server.base.diagnostics import Severity
from lsp_server.base.settings import Settings
from lsp_server.callers.coverage import UNCHECKED_CALL
from lsp_server.callers.python import budget
from lsp_server.callers.python.interpreter import skipping
from lsp_server.callers.rules import rule_pages
from lsp_server.callers.rules.unchecked_call import hints
from lsp_server.document.model_document import open_document
from tests.callers.projects import MODELS, read_cases
from tests.support.cases import assert_diagnostics
from tests.support.libraries import require

CASES = {
    f"{path.stem}: {title}": files
    for path in sorted((Path(__file__).parent / "cases").glob("*.md"))
    for title, files in read_cases(path)
}
PAIRS = dict(read_cases(Path(__file__).parent / "pairs.md"))


def analyse_files(project, files):
    """Analyses the last of a case's files."""
    *others, (name, code) = files.items()
    for other, content in others:
        project.write_models_for(content)
        project.write(other, MODELS.get(content.strip(), content))
    return project.analyse(code, name)


@pytest.mark.parametrize("title", CASES)
def test_case(project, title):
    *_, (name, code) = CASES[title].items()
    text, analysis = analyse_files(project, CASES[title])
    assert_diagnostics(text, analysis.diagnostics)
    if "(not run)" not in title:
        require(*re.findall(r"\b(?:import|from) (torch)\b", "\n".join(CASES[title].values())))
        error = project.run(name)
        assert (error is not None) == ("# error:" in code), repr(error)
        assert not isinstance(error, NameError | SyntaxError | ImportError)


@pytest.mark.parametrize("title", CASES)
def test_passing_over_calls_adds_no_error(project, title, monkeypatch):
    """The interpreter starts out as it is at the end of a very long file."""

    def errors():
        _, analysis = analyse_files(project, CASES[title])
        return {(d.rule, d.location.span) for d in analysis.diagnostics if d.severity is Severity.ERROR}

    in_full = errors()
    monkeypatch.setattr(budget, "_CAREFREE_STEPS", -1)
    monkeypatch.setattr(budget, "_HOPEFUL_STEPS", -1)
    monkeypatch.setattr(skipping, "_MOST_SHORT_CHARACTERS", 0)
    assert errors() <= in_full


@pytest.mark.parametrize(
    ("setting", "test"),
    [
        ("def half(): return FLAGS['half']", "half()"),
        ("def half(): return IS_HALF", "half()"),
        ("def read(): return json.load(open('flags.json'))\noptions = read()", "options['half']"),
        ("def read(): global IS_HALF; IS_HALF = FLAGS['half']\nread()", "IS_HALF"),
        ("options = {}\ndef fill(): options['half'] = FLAGS['half']\nfill()", "options['half']"),
        ("class Options:\n    def __init__(self): self.half = FLAGS['half']", "Options().half"),
        ("for _ in sys.argv: is_half = FLAGS['half']", "is_half"),
    ],
)
@pytest.mark.parametrize("keyword", ["if", "while"])
def test_a_branch_that_skipped_code_may_turn_off_gets_a_warning(project, setting, test, keyword, monkeypatch):
    project.write("flags.json", '{"half": false}')
    lines = [
        "import json",
        "FLAGS, IS_HALF = json.load(open('flags.json')), False",
        'session = ort.InferenceSession("rows.onnx")',
        setting,
        "if len(sys.argv) > 99: session.run(None, {})",
        f"{keyword} {test}: session.run(None, {{}})",
        "session.run(None, {})",
    ]

    def severities():
        return [diagnostic.severity for diagnostic in project.analyse("\n".join(lines))[1].diagnostics]

    assert severities() == [Severity.ERROR, Severity.ERROR]
    monkeypatch.setattr(skipping, "can_enter", lambda *_: False)
    monkeypatch.setattr(budget.Budget, "is_idle", True)
    assert severities() == [Severity.ERROR, Severity.WARNING, Severity.ERROR]


def test_a_fault_is_found_after_much_unrelated_code(project):
    body = "    for item in items:\n        total = total + item.size * 2 if item.kind else total - 1\n" * 10
    helpers = "".join(f"def tally{at}(items, total):\n{body}tally{at}(sys.argv, 0)\n" for at in range(300))
    _, analysis = project.analyse(f'{helpers}ort.InferenceSession("rows.onnx").run(None, {{}})')
    assert [d.rule for d in analysis.diagnostics] == ["missing-input"]


@pytest.mark.parametrize("is_wrong", [False, True], ids=["right", "wrong"])
@pytest.mark.parametrize("title", PAIRS)
def test_pair(project, title, is_wrong):
    files = {
        name: re.sub("⟦(.*?)¦(.*?)⟧", r"\2" if is_wrong else r"\1", code)
        for name, code in PAIRS[title].items()
    }
    _, analysis = analyse_files(project, files)
    assert {d.rule for d in analysis.diagnostics} == ({title.partition(": ")[2]} if is_wrong else set())
    assert (project.run() is not None) == is_wrong


@pytest.mark.parametrize(
    "page", [page for page in rule_pages() if "```python" in page.text], ids=lambda page: page.name
)
def test_the_example_of_a_rule_fails_as_its_page_says(project, page):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page.text, re.DOTALL))
    project.write("net.onnx", blocks["onnx"])
    project.write("tokenizer.json", blocks.get("json", ""))
    text, analysis = project.analyse(blocks["python"])
    diagnostics = (
        *analysis.diagnostics,
        *(hints(analysis.calls, text) if page.name == UNCHECKED_CALL else ()),
    )
    assert [(d.rule, d.severity) for d in diagnostics] == [(page.name, page.severity)]
    assert_diagnostics(text, diagnostics)
    assert project.run() is not None


def test_a_dim_that_the_settings_pin_proves_nothing_about_a_result(project):
    path = project.write("text.onnx", MODELS["text.onnx"])
    project.documents[path] = open_document(path, Settings(dims={"seq": 7}))
    _, analysis = project.analyse("""
        (hidden,) = ort.InferenceSession("text.onnx").run(None, {"ids": [[1, 2, 3]], "mask": [[1, 1, 1]]})
        ort.InferenceSession("rows.onnx").run(None, {"x": hidden})
    """)
    assert analysis.diagnostics == ()
    assert project.run() is None


def test_a_loop_gets_to_its_model_on_every_pass_however_much_else_it_does(project):
    tracking = "    state = np.abs(state) * 2 + np.sqrt(state) - np.ones(3)\n" * 150
    _, analysis = project.analyse(f"""
session = ort.InferenceSession("rows.onnx")
def track(state):
{tracking}
def detect(frame):
    session.run(None, {{"x": frame}})
def handle(frame):
    '''{"Long. " * 60}'''
    detect(frame)
    track(np.ones(3))
def main(count):
    while sys.stdin.read():
        count = count + 1
        if sys.stdin.read():
            handle(np.ones((1, 3)))
main(0)
""")
    assert [d.rule for d in analysis.diagnostics] == ["wrong-input-dtype"]


@pytest.mark.parametrize(("reset", "rules"), [("pass", ["missing-input"]), ("self.session = make()", [])])
def test_a_method_that_is_passed_over_leaves_the_session_unless_one_assigns_it(project, reset, rules):
    _, analysis = project.analyse(f"""
        def restore(state):
            state.__dict__.clear()
        class Tracker:
            def __init__(self):
                self.session = ort.InferenceSession("rows.onnx")
            def reset(self):
                {reset}
            def update(self):
                restore(sys.stdin)
                self.update()
        tracker = Tracker()
        tracker.update()
        tracker.session.run(None, {{}})
    """)
    assert [d.rule for d in analysis.diagnostics] == rules


def test_a_helper_that_reads_a_vocabulary_is_followed_each_time(project, monkeypatch):
    monkeypatch.setattr(budget, "_CAREFREE_STEPS", -1)
    project.write("ids.json", json.dumps({str(at): at for at in range(200)}))
    _, analysis = project.analyse("""
        import json
        session, ids = ort.InferenceSession("text.onnx"), json.load(open("ids.json"))
        def id_of(letter):
            return ids[letter]
        first = id_of(input())
        row = np.array([id_of(letter) for letter in input()], np.int64)
        session.run(None, {"ids": row, "mask": row[None]})
    """)
    assert [d.rule for d in analysis.diagnostics] == ["wrong-input-shape"]


@pytest.mark.parametrize(("odd_ones", "expected"), [(0, ["wrong-input-dtype"]), (1, [])])
def test_of_many_checkpoints_one_of_each_size_is_tried(project, odd_ones, expected):
    for at in range(20):
        project.write(f"runs/{at}/gauge.onnx", MODELS["half.onnx" if at >= 20 - odd_ones else "rows.onnx"])
    _, analysis = project.analyse("""
        session = ort.InferenceSession(f"{sys.argv[1]}/gauge.onnx")
        session.run(None, {"x": np.ones((1, 3), np.float16)})
    """)
    assert [(d.rule, d.severity) for d in analysis.diagnostics] == [(e, Severity.WARNING) for e in expected]
