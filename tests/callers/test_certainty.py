"""Reports that rest on an assumption, or on several models."""

import pytest

from lsp_server.base.diagnostics import Severity
from lsp_server.base.text import Text
from lsp_server.callers.python import analyse_source
from lsp_server.workspace.host import RecordingHost
from tests.callers.projects import MODELS

WRONG_DTYPE = 'ort.InferenceSession({}).run(None, {{"x": np.ones((1, 3))}})'


@pytest.mark.parametrize(
    ("opening", "path", "safety"),
    [
        ("", '"rows.onnx"', [True]),
        ("", '"rows.onnx" if sys.argv[1] else "twin.onnx"', [True]),
        ("", '"rows.onnx" if sys.argv[1] else "half.onnx"', []),
        ("", 'f"{sys.argv[1]}/twin.onnx"', [False]),
        ('os.chdir("inner")', '"net.onnx"', [False]),
        ("os.chdir(sys.argv[1])", '"twin.onnx"', [False]),
    ],
)
def test_a_fix_is_safe_only_for_a_certain_model(project, opening, path, safety):
    project.write("twin.onnx", MODELS["rows.onnx"])
    project.write("inner/net.onnx", MODELS["rows.onnx"])
    _, analysis = project.analyse(f"{opening}\n{WRONG_DTYPE.format(path)}")
    (found,) = analysis.diagnostics
    assert [fix.safe for fix in found.fixes] == safety


def test_a_model_that_the_keys_do_not_suit_is_not_checked_with_the_script(project):
    meant = project.write("meant.onnx", MODELS["text.onnx"])
    project.write("unrelated.onnx", MODELS["image.onnx"])
    (project.root / "broken.onnx").write_bytes(b"not a model")
    code = 'import onnxruntime as o\no.InferenceSession(input()).run(None, {"ids": [[1]], "masks": [[1]]})'
    host = RecordingHost(project.root, project.source, project.model, project.model_paths)
    analysis = analyse_source(Text(project.write("main.py", code), code), host)
    assert [found.rule for found in analysis.diagnostics] == ["unknown-input"]
    assert host.models == {meant}


@pytest.mark.parametrize(
    ("code", "is_safe"),
    [
        ("go(rows, x[0]); go(rows, x[0])", True),
        ("go(rows, x); go(rows, x[0])", False),
        ("go(rows, np.load(sys.argv[1])); go(rows, x[0])", False),
        ("go(rows, x); go(half, x)", False),
        ("go(elsewhere(), x); go(half, x)", False),
        ('for each in (rows, half): each.run(None, {"x": x})', False),
        ('feed = {"x": x}; rows.run(None, feed); half.run(None, feed)', False),
        ('ort.InferenceSession(os.getenv("MODEL", "half.onnx")).run(None, {"x": x})', False),
    ],
)
def test_a_fix_is_not_safe_when_the_code_also_serves_a_call_that_may_work(project, code, is_safe):
    _, analysis = project.analyse(f"""
        rows, half = ort.InferenceSession("rows.onnx"), ort.InferenceSession("half.onnx")
        x = np.ones((1, 3), np.float32)
        def go(session, x): session.run(None, {{"x": x}})
        {code}
    """)
    (found,) = analysis.diagnostics
    assert [fix.safe for fix in found.fixes] == [is_safe]


@pytest.mark.parametrize(
    "before",
    [
        "v0 = len(sys.argv)\n" + "".join(f"v{at + 1} = v{at}\n" for at in range(400)) + "flag = v400",
        "for in sys.argv:\n    pass\nflag = eval('0')",
    ],
    ids=["a long chain", "half-typed code"],
)
def test_a_condition_that_cannot_be_traced_to_an_input_gives_a_warning(project, before):
    _, analysis = project.analyse(f"{before}\nif flag: ort.InferenceSession('rows.onnx').run(None, {{}})")
    assert [(d.rule, d.severity) for d in analysis.diagnostics] == [("missing-input", Severity.WARNING)]
