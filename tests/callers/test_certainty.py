"""The fixes of reports that rest on an assumption, or on several models."""

import pytest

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
