"""Each fix is applied, and the result is checked again and really run."""

import pytest

from lsp_server.base.diagnostics import apply_edits
from lsp_server.base.text import Text
from lsp_server.callers.python import analyse_source

ROWS = 'ort.InferenceSession("rows.onnx")'
IMAGE = 'ort.InferenceSession("image.onnx")'
TEXT = 'ids = np.ones((2, 5), np.int64)\nort.InferenceSession("text.onnx")'
LOOSE = 'a = np.ones(2, "f")\nort.InferenceSession("loose.onnx")'
X = 'np.ones((1, 3), "f")'

FIXES = [
    (f"{ROWS}.run(None, {{'input': {X}}})", "{'x': "),
    (f"{ROWS}.run(None, dict(input={X}))", "dict(x="),
    (f'NAME = "input"\n{ROWS}.run(None, {{NAME: {X}}})', '{"x": np'),
    (f'NAME = "y"\n{ROWS}.run([NAME], {{NAME: {X}}})', 'run([NAME], {"x": '),
    (f'NAME = "x"\n{ROWS}.run([NAME], {{NAME: {X}}})', 'run(["y"], {NAME: '),
    (f'NAMES = ["z"]\n{ROWS}.run(NAMES, {{"x": {X}}})', 'NAMES = ["y"]'),
    (f'def f(key):\n    {ROWS}.run(None, {{key: {X}}})\nf("x")\nf("z")', 'f("x")\nf("x")'),
    (f'{TEXT}.run(None, {{"input_ids": ids, "mask": ids}})', '{"ids": ids, '),
    (f'{ROWS[:-1]}, providers=["cpu"], enable_fallback=False)', '["CPUExecutionProvider"]'),
    (f'{ROWS}.set_providers("CPUExecutionProvider")', '(["CPUExecutionProvider"])'),
    (f"s = {ROWS}\ns.run(None, {{s.get_inputs()[0]: {X}}})", "[0].name: "),
    (f'{TEXT}.run(None, {{"ids": ids, "types": ids, "mask": ids}})', '{"ids": ids, "mask": ids}'),
    (f"{TEXT}.run(None, dict(ids=ids, mask=ids, types=ids))", "dict(ids=ids, mask=ids)"),
    (f'{ROWS}.run(None, {{"x": np.ones((1, 3)) * 2}})', "(np.ones((1, 3)) * 2).astype(np.float32)"),
    (f'feed = {{}}\nfeed["x"] = np.ones((1, 3))\n{ROWS}.run(None, feed)', "3)).astype(np.float32)\n"),
    (f'{ROWS}.run(None, {{"x": np.ones(3, "f")}})', '"f")[None]'),
    (f'{ROWS}.run(None, {{"x": np.ones((1, 2, 3), "f")}})', '"f")[0]'),
    (f'{IMAGE}.run(None, {{"image": np.ones((1, 8, 8, 3), "f")}})', ".transpose(0, 3, 1, 2)"),
    (f'{IMAGE}.run(None, {{"image": np.ones((8, 8, 3), "f")}})', ".transpose(2, 0, 1)[None]"),
    (
        f'{TEXT}.run(None, {{\n    "ids": ids,  # Tokens.\n}})',
        ',\n    "mask": np.ones(ids.shape, dtype=np.int64),',
    ),
    (f"{TEXT}.run(None, dict(mask=ids))", "ids=np.zeros(ids.shape, dtype=np.int64)"),
    (f'{TEXT}.run(None, {{"mask": ids * 1}})', "np.zeros((2, 5), dtype=np.int64)"),
    (f"{IMAGE}.run(None, {{}})", '{"image": np.zeros((1, 3, 8, 8), dtype=np.float32)}'),
    (
        'x = np.ones((os.cpu_count(), 5, 3), "f")\nort.InferenceSession("page.onnx").run(None, {"page": x})',
        ".transpose(2, 0, 1)[None]",
    ),
    (f'{ROWS}.run(["z"], {{"x": {X}}})', '["y"]'),
    (f'{ROWS}.run("y", {{"x": {X}}})', '["y"]'),
    (f'{ROWS}.run({{"x": {X}}})', "run(None, {"),
    (f's = {ROWS}\ns.run(s.get_outputs(), {{"x": {X}}})', "[output.name for output in s.get_outputs()]"),
    (f"{ROWS}.run(None, {X})", f'{{"x": {X}}}'),
    (f"{TEXT}.run(None, [ids, ids])", '{"ids": ids, "mask": ids}'),
    (f'{LOOSE}.run(None, {{"a": a, "b": a, "scale": 0.5}})', "np.array(0.5, dtype=np.float32)"),
    (f'{ROWS}.run(None, {{"x": ((1, 2, 3),)}})', "np.array(((1, 2, 3),), dtype=np.float32)"),
    (f'{ROWS}.run(None, {{"x": {X}}}).argmax()', "})[0].argmax()"),
    (f'out = {ROWS}.run(None, {{"x": {X}}})\n1 - out', "1 - out[0]"),
    ('ort.InferenceSession(Path(__file__).parent / "row.onnx"), "rows.onnx"', '/ "rows.onnx"'),
]


def mend(project, text, analysis):
    (diagnostic,) = analysis.diagnostics
    fix, *_ = diagnostic.fixes
    assert project.run() is not None
    mended = apply_edits(text.content, fix.edits)
    assert analyse_source(Text(project.write("main.py", mended), mended), project).diagnostics == ()
    assert project.run() is None
    return mended


@pytest.mark.parametrize(("code", "expected"), FIXES)
def test_a_fix_settles_its_fault(project, code, expected):
    assert expected in mend(project, *project.analyse(code))


def test_a_fix_imports_numpy_with_the_line_break_of_the_file(project):
    code = f'"""Doc."""\r\nimport onnxruntime as ort\r\n{ROWS}.run(None, {{}})\r\n'
    project.write_models_for(code)
    text = Text(project.write("main.py", code), code)
    assert '"""\r\nimport numpy as np\r\nimport onnxruntime' in mend(
        project, text, analyse_source(text, project)
    )


def test_an_added_input_takes_its_sizes_from_an_array_of_the_right_shape(project):
    project.write(
        "trio.onnx",
        "net (float[n, m] ids, float[n, m] a, float[n, m] b) => (float[n, m] y) { y = Sum (ids, a, b) }",
    )
    _, analysis = project.analyse("""
        flat, ids = np.ones(5, "f"), np.ones((1, 5), "f")
        ort.InferenceSession("trio.onnx").run(None, {"a": flat, "idss": ids})
    """)
    (fix,) = next(d.fixes for d in analysis.diagnostics if d.rule == "missing-input")
    assert "np.zeros(ids.shape, " in fix.edits[0].new_text


def test_an_expression_that_feeds_several_inputs_is_not_cast(project):
    project.write("mixed.onnx", "net (int64[1] a, float[1] b) => (float[1] y) { y = Relu (b) }")
    _, analysis = project.analyse(
        'ort.InferenceSession("mixed.onnx").run(None, {name: np.ones(1, "f") for name in ("a", "b")})'
    )
    assert [(d.rule, d.fixes) for d in analysis.diagnostics] == [("wrong-input-dtype", ())]


def test_an_extra_key_is_not_taken_for_a_missing_input_of_another_name(project):
    _, analysis = project.analyse(f'{TEXT}.run(None, {{"ids": ids, "token_types": ids}})')
    titles = [fix.title for diagnostic in analysis.diagnostics for fix in diagnostic.fixes]
    assert titles == ["Add 'mask' to the feed", "Remove 'token_types' from the feed"]


def test_a_key_that_another_model_needs_is_not_changed(project):
    _, analysis = project.analyse(f"""
        def predict(session):
            session.run(None, {{"x": {X}}})
        predict({ROWS})
        predict({IMAGE})
    """)
    assert [(d.rule, d.fixes) for d in analysis.diagnostics] == [("unknown-input", ())]


def test_a_misspelt_key_may_be_removed_and_its_input_added_instead(project):
    _, analysis = project.analyse(f'{TEXT}.run(None, {{"ids": ids, "maks": ids}})')
    ((change, remove, add),) = (diagnostic.fixes for diagnostic in analysis.diagnostics)
    assert change.title == "Change to 'mask'"
    assert (remove.title, add.title) == ("Remove 'maks' from the feed", "Add 'mask' to the feed")
