"""The index of modules, and which file reports a fault that several run into."""

from itertools import product

import pytest

from lsp_server.base.diagnostics import Severity
from lsp_server.base.text import Text
from lsp_server.callers.python import analyse_source
from lsp_server.callers.python.checking import check_text
from lsp_server.callers.python.imports import Import, could_use_models, count_sessions, imports_in
from lsp_server.callers.python.module_index import ModuleIndex
from lsp_server.callers.python.modules import leads_to_models
from lsp_server.workspace.indexes import Indexes, Question
from tests.callers.projects import IMPORTS, MODELS

ENGINE = f"{IMPORTS}\nsession = ort.InferenceSession('rows.onnx')\n"


def check_all(project, **files):
    project.write("rows.onnx", MODELS["rows.onnx"])
    paths = {name: project.write(f"{name}.py", code) for name, code in files.items()}
    project.checked = set(paths.values())
    found = {name: analyse_source(project.source(path), project).diagnostics for name, path in paths.items()}
    return {
        name: [d.rule for d in each if d.severity is Severity.ERROR] for name, each in found.items() if each
    }


def test_imports_are_found_wherever_they_stand():
    code = (
        "import os, a.b; import c as d\r\nif x: from . \\\r\n import (e,  # (f)\r\n g as h)\r\nreimport = 1"
    )
    assert list(imports_in(code)) == [
        Import("a.b", None, "a"),
        Import("c", None, "d"),
        Import(".", "e", "e"),
        Import(".", "g", "h"),
    ]


def test_a_comment_that_ends_in_a_backslash_hides_no_import():
    assert list(imports_in("# in C:\\models\\\nimport engine")) == [Import("engine", None, "engine")]


def test_the_quick_test_hides_no_call_that_the_analysis_counts(project):
    headers = ("", "import onnxruntime", "model.get_inputs()")
    receivers = ("model", "self.ort_0", "sessions[0]", "sess.inner", "sess_of(\n0)", "sess.\ninner", "sess\n")
    calls = (
        ".run(None, feed)",
        ". run (  # all\n None, feed)",
        ".run(['y'], {'x': x})",
        ".run(names, input_feed=feed)",
        ".run_async(outputs, inputs, done, 0)",
        ".run_with_iobinding(bound)",
        ".run, None, feed",
        ".run, outputs, feed",
    )
    counted = 0
    for header, receiver, call in product(headers, receivers, calls):
        text = Text(project.root / "main.py", f"{header}\ndef go():\n    submit({receiver}{call})")
        if check_text(text, project).calls:
            counted += 1
            assert could_use_models(text.content), text.content
    assert counted > 100


@pytest.mark.parametrize(
    "code", ["asyncio.run(main(session))", "subprocess.run(['ls'], check=True)", "App(session).run()"]
)
def test_other_things_that_run_are_not_analysed(code):
    assert not could_use_models(code)


@pytest.mark.parametrize(
    "code",
    [
        "import onnx as o\no.load(f'{folder}/{name}')",
        "from onnx import helper, load",
        "from onnx import (\n    helper,\n    load_model,\n)",
        "from onnx import *",
        "from torch import onnx as exporter",
        "from torch.onnx import utils, export",
    ],
)
def test_a_loader_is_seen_under_any_name(code):
    assert could_use_models(code)


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("# ort.InferenceSession(path)\ndef f(s: ort.InferenceSession): ort.InferenceSession (path)", 1),
        ("from onnxruntime import InferenceSession as Session", 2),
        ("Session = ort.InferenceSession", 2),
        ("class Session(Base, ort.InferenceSession): pass", 2),
    ],
)
def test_sessions_are_counted_under_any_name(code, count):
    assert count_sessions(code) == count


@pytest.mark.parametrize(
    ("line", "leads"),
    [
        ("from app import predict", True),
        ("from app.service import table", True),
        ("from app import service", True),
        ("from app.starred import anything", True),
        ("import app.service", True),
        ("from app.cycle import turn", True),
        ("from app import title", False),
        ("from app.service import title", False),
        ("from elsewhere import predict", False),
    ],
)
def test_only_the_names_that_lead_to_a_model_call_for_analysis(project, line, leads):
    project.write("src/app/engine.py", ENGINE)
    project.write("src/app/__init__.py", "from .service import predict, title")
    project.write("src/app/starred.py", "from .engine import *")
    project.write("src/app/cycle.py", "from app import service\ndef turn(): return service")
    project.write(
        "src/app/service.py",
        "from .cycle import turn\ndef predict(): return get()\ndef title(): return 'A'  # get\n"
        "def get():\n    from .engine import session\n    return session\ntable = {}\ntable['a'] = get",
    )
    assert leads_to_models(project.source(project.write("tools/main.py", line)), project) == leads


def test_the_index_follows_changes_and_only_those_that_matter(project):
    indexes, wanted = Indexes(), (Import("app.service", "predict", "predict"),)

    def leads_after(name, code):
        indexes.refresh([project.write(name, code)])
        return indexes.answer(
            Question(project.root, ModuleIndex, ModuleIndex.takes_a_lead, (project.root, wanted))
        )

    assert not leads_after("engine.py", ENGINE)
    assert not leads_after("app/service.py", "from engine import session\ndef predict(): pass")
    assert leads_after("app/service.py", "from engine import session\ndef predict(): return session")
    generation = indexes.generation
    assert leads_after("app/service.py", "from engine import session\ndef predict(x): return session, x")
    assert indexes.generation == generation
    assert not leads_after("engine.py", "session = None")


def test_a_fault_is_reported_by_the_file_that_is_wrong(project):
    engine = ENGINE + "def predict(x): return session.run(None, {'x': x})\ndef bad(): session.run(None, {})"
    found = check_all(
        project,
        engine=engine,
        pipeline=f"{IMPORTS}\nfrom engine import predict\ndef go(): predict(np.ones((1, 3)))",
        first="from pipeline import go\ngo()",
        second="import engine\nengine.bad()",
    )
    assert found == {"engine": ["missing-input"], "pipeline": ["wrong-input-dtype"]}


def test_a_file_that_is_given_its_model_reports_its_own_fault(project):
    engine = f"{IMPORTS}\ndef predict(path, x): ort.InferenceSession(path).run(None, {{'z': x}})"
    caller = "from engine import predict\npredict('rows.onnx', [[1, 2, 3]])"
    assert check_all(project, engine=engine, a=caller, b=caller, c=caller) == {"engine": ["unknown-input"]}


@pytest.mark.parametrize(
    ("engine", "call", "rule"),
    [
        (
            "def load(): return ort.InferenceSession('rows.onnx')\n"
            "def predict(session): session.run(None, {session.get_inputs()[0].name: np.ones((1, 3))})",
            "engine.predict(engine.load())",
            "wrong-input-dtype",
        ),
        (
            "def predict(path): ort.InferenceSession(path).run(None, {'x': np.ones((1, 3))})",
            "engine.predict(settings.PATH)",
            "wrong-input-dtype",
        ),
        (
            "def predict(path): ort.InferenceSession(path).run(None, {'rows': np.ones((1, 3), 'f')})",
            "engine.predict(settings.PATH)",
            "unknown-input",
        ),
    ],
)
def test_a_long_caller_leaves_a_fault_to_the_file_that_is_wrong(project, engine, call, rule):
    main = "import engine, settings\n" + "total = len([1, 2]) + 1\n" * 1500 + call
    files = {"engine": f"{IMPORTS}\n{engine}", "settings": "PATH = 'rows.onnx'", "main": main}
    assert check_all(project, **files) == {"engine": [rule]}


def test_a_caller_reports_what_no_checked_file_does(project):
    project.write("engine.py", ENGINE + "def bad(): session.run(None, {})")
    assert check_all(project, main="from engine import bad\nbad()") == {"main": ["missing-input"]}


def test_a_fault_is_found_after_many_assignments(project):
    constants = "".join(f"A{at} = [{at}, {at} + 1, 'a' + 'b', os.sep, ({at}, 2 * 3)]\n" for at in range(600))
    steps = "    x = x * 2 + 1\n" * 30
    _, analysis = project.analyse(
        f"session = ort.InferenceSession('rows.onnx')\n{constants}"
        f"def prepare():\n    x = np.ones((1, 3))\n{steps}    return x\nsession.run(None, {{'x': prepare()}})"
    )
    assert [d.rule for d in analysis.diagnostics] == ["wrong-input-dtype"]


def test_a_long_helper_is_followed_in_every_step_of_nested_loops(project):
    steps = "    x = x * 2 + 1\n" * 40
    _, analysis = project.analyse(
        f"def prepare(at):\n    x = np.ones((1, 3))\n{steps}    return x if os.getenv('A') else None\n"
        "session, board = ort.InferenceSession('rows.onnx'), np.zeros((9, 9))\n"
        "for i in range(9):\n    for j in range(9):\n        if (x := prepare(i)) is not None:\n"
        "            board[i][j] = session.run(None, {'x': x})[0].max()"
    )
    assert [d.rule for d in analysis.diagnostics] == ["wrong-input-dtype"]
