"""What is kept between edits must give just what a fresh analysis gives."""

import gc
import random
import weakref
from functools import cache

import pytest

from lsp_server.base.text import Text
from lsp_server.callers.python import analyse_source, sections
from lsp_server.callers.python.interpreter import program
from tests.callers.projects import IMPORTS, MODELS, Project
from tests.callers.test_cases import CASES
from tests.protocol.rig import Rig

CODE = f"""{IMPORTS}
from names import KEY
NAME, SIZES = "x", (2, 3)
PATH = "rows.onnx"


class Rows:
    def __init__(self, path="rows.onnx"):
        self.session = ort.InferenceSession(path)

    def predict(self, flag):
        if flag:
            rows = np.ones(SIZES, np.float32)
        else:
            rows = np.zeros((1, 3), np.float32)
        (scores,) = self.session.run(["y"], {{NAME: rows}})
        return scores[0, 0]


def scaled(rows):
    return (rows
            * 2)


def from_constant():
    session = ort.InferenceSession(PATH)
    return session.run(None, {{NAME: scaled(np.ones((2, 3), np.float32))}})


def from_settings():
    with open("settings.json") as file:
        session = ort.InferenceSession(json.load(file)["model"])
    for _ in range(int(input())):
        session.run(None, {{"x": np.ones(SIZES, "float32")}})


def from_import():
    ort.InferenceSession("rows.onnx").run(None, {{KEY: np.ones((2, 3), np.float32)}})


def from_caller(engine, batch):
    engine.run(*batch)
    return engine.run(None, {{"ids": batch.sum(axis=1, dtype=np.int64), "mask": batch}})


def from_folder():
    session = ort.InferenceSession(os.path.join("models", "image.onnx"))
    np.zeros(session.get_inputs()[0].shape)


def aside(value):
    pass
""".replace("import os,", "import json, os,")
EDITS = [
    ('"x", (2', '"image", (2'),
    ("(2, 3)\n", "(2, 4)\n"),
    ('PATH = "rows', 'PATH = "half'),
    ('PATH = "rows.onnx"', 'PATH = "rows.onnx"\nPATH += input()'),
    ("\nfrom names", "\n\n# é\nfrom names"),
    ("NAME, SIZES =", "NAME,  SIZES  ="),
    ("onnxruntime as ort", "other as ort"),
    ("(1, 3), np.float32", "(1, 3), np.int8"),
    ("scores[0, 0]", "scores[0, 0, 0]"),
    ("scores[0, 0]", "scores[0, "),
    ('["y"]', '["why"]'),
    ("* 2)", "* np.ones(3))"),
    ("class Rows:", 'class Rows:\n    """Of three."""\n'),
    ("def from_constant():", "def from_constant(:"),
    ("def from_caller", "# onnx-lsp: model=rows.onnx\ndef from_caller"),
    ("\n\ndef aside", "\n# onnx-lsp: model=text.onnx\n\ndef aside"),
    ("{NAME: rows})", "{NAME: rows})  # onnx-lsp: ignore"),
    ("    pass", "    pass\n    global NAME\n    NAME = value"),
    ("    pass", "    pass\n    global engine\n    engine = ort.InferenceSession('half.onnx')"),
    ("(engine, batch)", "(batch)"),
    ("    pass", "    pass\n    value.numpy()"),
    ("    pass", "    pass\n    import tensorflow"),
    ("    pass", "    pass\n    os.chdir(value)"),
    ("    pass", "    pass\n    onnx.save(value, 'rows.onnx')"),
    ("    pass", "    pass\n    Rows('half.onnx').predict(value)"),
    ("(value):", "(value, more=from_constant()):"),
    ("        return scores", "        os.chdir('models')\n        return scores"),
]
FILES = {
    "names.py": ['KEY = "x"', 'KEY = "z"'],
    "settings.json": ['{"model": "rows.onnx"}', '{"model": "half.onnx"}', None],
    "rows.onnx": [MODELS["rows.onnx"], MODELS["half.onnx"], None],
    "half.onnx": [MODELS["half.onnx"], None],
    "text.onnx": [MODELS["text.onnx"], None],
    "models/image.onnx": [MODELS["image.onnx"], MODELS["page.onnx"]],
}


@pytest.fixture
def followed(monkeypatch):
    """The sections that are followed and not recalled, each by the name of its last definition."""
    names, follow = [], program._follow_section

    def noting(section, source, *rest):
        names.append(source[section.definitions[-1].child_by_field_name("name")])
        return follow(section, source, *rest)

    monkeypatch.setattr(sections, "LEAST_CHARACTERS", 0)
    monkeypatch.setattr(program, "_follow_section", noting)
    return names


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    # Texts are equal only to themselves.
    text_of = cache(Text)
    project.source = lambda path: text_of(path, path.read_text())
    for name, contents in FILES.items():
        project.write(name, contents[0])
    return project


def analysed(project, code):
    return analyse_source(Text(project.root / "main.py", code), project)


def change_at_random(project, code, chooser):
    if chooser.random() < 0.75:
        old, new = chooser.choice(EDITS)
        # Undoing is the likelier, since some edits keep the whole file from being split.
        done = [edit for edit in EDITS if edit[1] in code]
        new, old = chooser.choice(done) if done and chooser.random() < 0.4 else (new, old)
        return code.replace(old, new, 1) if new not in code else code.replace(new, old, 1)
    name = chooser.choice(list(FILES))
    project.documents.pop(project.root / name, None)
    if content := chooser.choice(FILES[name]):
        project.write(name, content)
    else:
        (project.root / name).unlink(missing_ok=True)
    return code


def unordered(analysis):
    diagnostics = sorted(map(repr, analysis.diagnostics))
    # A constant that several calls use is as firm as the last of them.
    marks = {mark._replace(is_firm=True) for mark in analysis.marks}
    return diagnostics, analysis.calls, marks, set(analysis.feeds), set(analysis.names)


@pytest.mark.parametrize("seed", [0, 1, 27, 41])
def test_any_edits_give_what_a_fresh_analysis_gives(project, followed, monkeypatch, seed):
    chooser, code, saved = random.Random(seed), CODE, 0
    for _ in range(25):
        code = change_at_random(project, code, chooser)
        text = Text(project.write("main.py", code), code)
        followed.clear()
        kept = analyse_source(text, project)
        saved -= 2 * len(followed)
        with monkeypatch.context() as patch:
            patch.setattr(project, "memory", {})
            assert kept == analyse_source(text, project), code
            patch.setattr(sections, "LEAST_CHARACTERS", len(code) + 1)
            assert unordered(kept) == unordered(analyse_source(text, project)), code
        saved += len(followed)
    assert saved > 10


def test_an_edit_has_only_its_own_section_followed(project, followed):
    analysed(project, CODE)
    assert followed == ["Rows", "from_constant", "from_settings", "from_caller", "from_folder"]
    followed.clear()
    analysed(project, "# Moves all.\n" + CODE.replace("* 2", "* 20"))
    assert followed == ["from_constant"]


def test_a_variable_that_only_a_function_makes_is_shared(project, followed):
    making = "    global engine\n    engine = ort.InferenceSession('half.onnx')"
    analysis = analysed(project, CODE.replace("(engine, batch)", "(batch)").replace("    pass", making))
    assert followed == ["Rows", "from_constant", "from_settings", "from_folder"]
    assert "mask" in [diagnostic.subject for diagnostic in analysis.diagnostics]


def test_no_earlier_version_stays_in_memory(project, followed):
    first = Text(project.root / "main.py", CODE)
    analyse_source(first, project)
    first = weakref.ref(first)
    # The caches of the last few sources must run over.
    for number in range(20):
        analysed(project, CODE.replace("* 2", f"* {number}"))
    gc.collect()
    assert first() is None
    assert len(project.memory) == 5


def test_the_server_keeps_sections_while_the_file_is_open(project, followed):
    path, rig = project.root / "main.py", Rig(project.root)
    rig.edit(path, CODE)
    rig.wait()
    followed.clear()
    rig.edit(path, CODE.replace("* 2", "* np.ones(3)"))
    rig.wait()
    assert followed == ["from_constant"]
    assert "wrong-input-dtype" in [each.rule for each in rig.diagnostics[path]]
    rig.edit(path, None)
    rig.wait()
    followed.clear()
    rig.edit(path, CODE)
    rig.wait()
    assert "from_constant" in followed


@pytest.mark.parametrize("title", [title for title, files in CASES.items() if [*files] == ["main.py"]])
def test_what_any_case_records_can_be_moved(tmp_path, followed, title):
    """The case becomes a function, so that every kind of record turns up in some section."""
    lines = CASES[title]["main.py"].splitlines(keepends=True)
    imports = [line for line in lines if line.startswith(("import ", "from "))]
    body = [f"    {line}" for line in lines if line not in imports]
    code = "".join([f"{IMPORTS}\n", *imports, "def other(s): s.get_inputs()\ndef case():\n", *body])
    project = Project(tmp_path)
    project.write_models_for(code)
    analysed(project, code)
    for moved in (code.replace("\n", " " * 200 + "\n", 1), f"\n\n{code}"):
        text = Text(tmp_path / "main.py", moved)
        kept, project.memory = analyse_source(text, project), {}
        assert kept == analyse_source(text, project)
