"""Strings that name a model or its tensors, in the languages that are not parsed."""

import pytest

from lsp_server.base.text import Text
from lsp_server.callers.unparsed import analyse_source
from tests.callers.projects import MODELS


def analyse(project, code):
    return analyse_source(Text(project.root / "src/main.cpp", code), project)


@pytest.mark.parametrize(
    "code",
    [
        'Ort::Session session(env, L"models/rows.onnx", options);',
        'char quote = \'"\'; auto path = R"(models\\rows.onnx)";',
        'new InferenceSession(@"models\\rows.onnx");',
        'Load(@"C:\\", "..\\\\models\\\\rows.onnx");',
        'val bytes = assets.open("rows.onnx").readBytes()',
        'env.createSession("$folder/rows.onnx")',
        "fn load<'a>(s: &'a str) { include_bytes!(r#\"../models/rows.onnx\"#) }",
        'Bundle.main.path(forResource: "rows", ofType: "onnx")',
        "session, err := ort.NewSession(`models/rows.onnx`)",
        'get("https://example.com/rows.onnx")',
    ],
)
def test_a_string_leads_to_its_model_and_to_the_tensors_that_a_caller_sees(project, code):
    path = project.write(
        "models/rows.onnx", MODELS["rows.onnx"].replace("y = Relu (x)", "h = Relu (x) y = Abs (h)")
    )
    marks = analyse(project, f'{code}\nrun("x", "h", "y");  // not "x"\n/* nor\n"y" */').marks
    assert [(m.kind, m.model, m.tensors) for m in marks] == [
        ("path", path, ()),
        ("name", path, ("x",)),
        ("name", path, ("y",)),
    ]


def test_a_name_goes_to_the_nearest_model_that_has_it(project):
    paths = [project.write(name, MODELS[name]) for name in ("rows.onnx", "half.onnx")]
    marks = analyse(project, 'load("rows.onnx", "x"); /* far away */ load("half.onnx", "x");').marks
    assert [mark.model for mark in marks if mark.kind == "name"] == paths


def test_only_the_errors_of_a_named_model_are_reported(project):
    project.write("assets/bad.onnx", "net (float[1] x) => (float[1] y) { y = Add (x, bias) }")
    [certain] = analyse(project, 'load("assets/bad.onnx"); load("assets/absent.onnx");').diagnostics
    assert (certain.rule, certain.severity) == ("model-has-errors", "warning")
    assert "assumes" not in certain.message
    [guessed] = analyse(project, 'load("bad.onnx");').diagnostics
    assert "This assumes that the model is 'assets/bad.onnx'" in guessed.message
    assert analyse(project, 'load("bad.onnx");  // onnx-lsp: ignore[model-has-errors]').diagnostics == ()
