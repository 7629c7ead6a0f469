"""Strings that name a model or its tensors, in the languages that are not parsed."""

import pytest

from lsp_server.base.text import Text
from lsp_server.callers.unparsed import analyse_source
from tests.callers.projects import MODELS

BROKEN = "net (float[1] x) => (float[1] y) { y = Add (x, bias) }"


def analyse(project, code, name="src/main.cpp"):
    return analyse_source(Text(project.root / name, code), project)


def models_in(analysis):
    return [(mark.model, mark.is_firm) for mark in analysis.marks if mark.kind == "path"]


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
        'Session s(env, ORT_TSTR("models\\/r\\u006fws.onnx"));',
        'auto path = LR"p(models\\rows.onnx)p";',
        'Load(@"say ""hi""", $@"{folder}\\rows.onnx");',
        'Load("""models\\rows.onnx""");',
        'let path = #"models\\rows.onnx"#',
        'val path = "models/rows${size}.onnx"',
        "resources.openRawResource(R.raw.rows)",
        'let name = "rows"; bundle.url(forResource: name, withExtension: "onnx")',
        '[bundle pathForResource:@"rows"\r\n ofType:@"onnx"];',
        "// it's the model\nint n = 1'000; char c = '\\''; load(\"rows.onnx\");",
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
    project.write("models/bad.onnx", BROKEN)
    [certain] = analyse(project, 'load("models/bad.onnx"); load("assets/absent.onnx");').diagnostics
    assert (certain.rule, certain.severity) == ("model-has-errors", "warning")
    assert "assumes" not in certain.message
    [guessed] = analyse(project, 'load("bad.onnx");').diagnostics
    assert "This assumes that the model is 'models/bad.onnx'" in guessed.message
    assert analyse(project, 'load("bad.onnx");  // onnx-lsp: ignore[model-has-errors]').diagnostics == ()


@pytest.mark.parametrize(
    ("name", "string"),
    [
        ("main.go", '`usage:\n  run images/* "half.onnx"\n`'),
        ("main.cpp", 'R"x(\n )" images/* "half.onnx"\n)x"'),
        ("main.cpp", '"usage: \\\r\n images/* "'),
        ("Main.java", '"""\n images/* "half.onnx"\n"""'),
        ("Main.cs", '@"\n images/* ""half.onnx""\n"'),
        ("main.rs", 'r#"\n images/* "half.onnx"\n"#'),
        ("main.rs", '"\n images/*\n"'),
    ],
)
def test_a_string_of_several_lines_holds_no_comments_or_strings(project, name, string):
    rows, _ = [project.write(model, MODELS[model]) for model in ("rows.onnx", "half.onnx")]
    assert models_in(analyse(project, f'help = {string};\nload("rows.onnx");', name)) == [(rows, True)]


@pytest.mark.parametrize(
    ("source", "code", "model"),
    [
        ("app/src/main/java/Main.kt", "R.raw.model", "app/src/main/res/raw/model.onnx"),
        ("app/src/main/java/Main.kt", 'assets.open("model.onnx")', "app/src/main/assets/model.onnx"),
        ("crate/src/main.rs", 'load("../data/model.onnx")', "data/model.onnx"),
    ],
)
def test_a_path_is_taken_from_the_project_around_the_file(project, source, code, model):
    project.write("model.onnx", MODELS["half.onnx"])
    path = project.write(model, MODELS["rows.onnx"])
    assert models_in(analyse(project, code, source)) == [(path, True)]


def test_a_common_name_needs_more_to_pick_a_model_and_brings_no_warning(project):
    broken = project.write("one/model.onnx", BROKEN)
    text = project.write("two/model.onnx", MODELS["text.onnx"])
    assert models_in(analyse(project, 'load("model.onnx");')) == []
    assert models_in(analyse(project, 'load("model.onnx", "ids");')) == [(text, False)]
    guessed = analyse(project, 'load("model.onnx", "x");')
    assert (models_in(guessed), guessed.diagnostics) == ([(broken, False)], ())


def test_a_comment_names_the_model_of_a_file_that_is_given_it(project):
    path = project.write("rows.onnx", MODELS["rows.onnx"])
    marks = analyse(project, '// onnx-lsp: model=rows.onnx\r\nrun(path, "x");').marks
    assert [(mark.kind, mark.model) for mark in marks] == [("path", path), ("name", path)]
    assert [d.rule for d in analyse(project, "// onnx-lsp: model=row.onnx").diagnostics] == ["missing-model"]


@pytest.mark.parametrize(("count", "rules"), [(200, []), (201, ["limit-exceeded"])])
def test_paths_past_the_limit_are_told_of(project, count, rules):
    code = "".join(f'load("net{number}.onnx");\n' for number in range(count))
    assert [each.rule for each in analyse(project, code).diagnostics] == rules
