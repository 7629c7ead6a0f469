"""Runs the cases in `cases/`. A script must fail when it is run if, and only if, it gets an error."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from lsp_server.api.document import open_document
from lsp_server.base.settings import Settings
from lsp_server.source import rule_pages
from tests.source.projects import MODELS, read_cases
from tests.support.cases import assert_diagnostics

CASES = {
    f"{path.stem}: {title}": files
    for path in sorted((Path(__file__).parent / "cases").glob("*.md"))
    for title, files in read_cases(path)
}


@pytest.mark.parametrize("title", CASES)
def test_case(project, title):
    *others, (name, code) = CASES[title].items()
    for other, content in others:
        project.write_models_for(content)
        project.write(other, MODELS.get(content.strip(), content))
    text, analysis = project.analyse(code, name)
    assert_diagnostics(text, analysis.diagnostics)
    needed = re.findall(r"\b(?:import|from) (cv2|PIL|torch)\b", "\n".join(CASES[title].values()))
    if "(not run)" not in title and all(map(find_spec, needed)):
        error = project.run(name)
        assert (error is not None) == ("# error:" in code), repr(error)
        assert not isinstance(error, NameError | SyntaxError | ImportError)


@pytest.mark.parametrize("page", rule_pages(), ids=lambda page: page.name)
def test_the_example_of_a_rule_fails_as_its_page_says(project, page):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page.text, re.DOTALL))
    project.write("net.onnx", blocks["onnx"])
    text, analysis = project.analyse(blocks["python"])
    assert [(d.rule, d.severity) for d in analysis.diagnostics] == [(page.name, page.severity)]
    assert_diagnostics(text, analysis.diagnostics)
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
