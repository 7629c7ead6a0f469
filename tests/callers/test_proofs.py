"""What rests on the version of NumPy, and the words in which a failure inside the graph is told."""

from itertools import product

import pytest

from lsp_server.base.diagnostics import Severity
from lsp_server.base.environment import Environment, Pin
from lsp_server.base.settings import Settings
from lsp_server.callers.coverage import Depth
from lsp_server.callers.rules.unchecked_call import unchecked
from lsp_server.document.model_document import open_document
from tests.callers.projects import MODELS

PADDING = "".join(f"t{at + 1} = Relu (t{at}) " for at in range(300))
POSITIONS = f"""net (float[seq] x) => (float[seq] t300)
    <float[4] places = {{1, 2, 3, 4}}, int64[1] zero = {{0}}> {{
    length = Shape (x)  first = Slice (places, zero, length)  t0 = Add (x, first) {PADDING} }}"""
FEED = 'ort.InferenceSession("net.onnx").run(None, {{"x": np.ones({}, "f")}})'


def test_a_large_model_names_the_condition_that_a_feed_breaks(project):
    project.write("net.onnx", POSITIONS)
    (found,) = project.analyse(FEED.format(5))[1].diagnostics
    assert found.message.startswith(
        "Input 'x' gets shape [5], but the model runs only when seq is at most 4. Add"
    )
    assert project.analyse(FEED.format(4))[1].diagnostics == ()


@pytest.mark.parametrize("pinned", [2, 9])
def test_a_pinned_dim_neither_hides_a_fault_nor_makes_one(project, pinned):
    path = project.write("net.onnx", POSITIONS)
    project.documents[path] = open_document(path, Settings(dims={"seq": pinned}))

    def rules(size):
        return {found.rule for found in project.analyse(FEED.format(size))[1].diagnostics} - {
            "model-has-errors"
        }

    assert (rules(3), rules(5)) == (set(), {"wrong-input-shape"})


def test_channels_last_behind_dynamic_axes_gets_a_fix(project):
    project.write(
        "net.onnx",
        "net (float[n, c, h, w] x) => (float[n, 1, h, w] y) "
        "<float[1, 3, 1, 1] k = {1, 1, 1}> { y = Conv (x, k) }",
    )
    (found,) = project.analyse(FEED.format((1, 9, 9, 3)))[1].diagnostics
    assert "it is channels-last, and the model wants channels first" in found.message
    assert [fix.title for fix in found.fixes] == ["Transpose to channels-first"]


@pytest.mark.parametrize(
    ("pin", "severity", "words"),
    [
        (None, Severity.WARNING, "It can be float32 only with NumPy 1"),
        (
            Pin((2, 0), (9, 9), "numpy>=2", "requirements.txt"),
            Severity.ERROR,
            "with NumPy 2, and requirements.txt has numpy>=2",
        ),
        (Pin((0, 0), (1, 99), "numpy<2", "requirements.txt"), None, ""),
    ],
)
def test_a_scalar_widens_an_array_only_in_numpy_2(project, pin, severity, words):
    project.environment = Environment(numpy=pin)
    _, analysis = project.analyse(
        'ort.InferenceSession("rows.onnx").run(None, {"x": np.ones((1, 3), "f") / np.sqrt(2)})'
    )
    assert [found.severity for found in analysis.diagnostics] == ([severity] if severity else [])
    assert all(words in found.message for found in analysis.diagnostics)


def limits(analysis):
    return [found.message for found in unchecked(analysis.calls, Severity.WARNING)]


def test_a_large_model_is_checked_in_full_when_its_bounds_say_all(project):
    project.write("net.onnx", POSITIONS)
    (call,) = project.analyse(FEED.format(4))[1].calls
    assert call.depth is Depth.CHECKED


def test_a_proof_that_a_large_model_is_spared_is_told(project):
    model = POSITIONS.replace("(float[seq] x)", "(float[past] old, float[seq] new)")
    project.write("net.onnx", model.replace("length =", "x = Concat <axis = 0> (old, new) length ="))
    feed = '{"old": np.ones(3, "f"), "new": np.ones(2, "f")}'
    (message,) = limits(project.analyse(f'ort.InferenceSession("net.onnx").run(None, {feed})')[1])
    assert message.startswith("This call is checked only in part: ")
    assert "more than 200 nodes" in message


def test_the_feeds_past_the_last_proof_are_told(project):
    runs = "".join(f'session.run(None, {{"x": np.ones(({rows}, 3), "f")}})\n' for rows in (*range(1, 35), 1))
    _, analysis = project.analyse(f'session = ort.InferenceSession("rows.onnx")\n{runs}')
    assert [at for at, call in enumerate(analysis.calls) if call.depth is Depth.PARTIAL] == [32, 33]
    assert ["more than 32 different feeds" in message for message in limits(analysis)] == [True, True]


def test_the_models_past_the_last_try_are_told(project):
    for group, at in product(range(4), range(8)):
        project.write(f"net{group}{at}.onnx", MODELS["rows.onnx"])
    paths = [[f"net{group}{at}.onnx" for at in range(8)] for group in range(4)]
    _, analysis = project.analyse(
        "".join(f"ort.InferenceSession({each}[int(input())]).run(None, {{}})\n" for each in paths)
    )
    assert [found.rule for found in analysis.diagnostics].count("missing-input") == 3
    assert ["not tried with each of its models" in message for message in limits(analysis)] == [True]


@pytest.mark.parametrize(("dtype", "depth"), [("float32", Depth.CHECKED), ("float16", Depth.PARTIAL)])
def test_a_call_whose_fault_is_too_doubtful_to_report_is_not_counted_as_checked(project, dtype, depth):
    project.write("half.onnx", MODELS["half.onnx"])
    _, analysis = project.analyse(f"""
        def predict(path="rows.onnx"):
            return ort.InferenceSession(path).run(None, {{"x": np.ones((1, 3), "{dtype}")}})
    """)
    assert not analysis.diagnostics
    assert [call.depth for call in analysis.calls] == [depth]
    assert limits(analysis) == []


def test_a_doubtful_use_of_a_result_leaves_its_call_checked_in_part(project):
    _, analysis = project.analyse("""
        session = ort.InferenceSession(os.getenv("MODEL", "rows.onnx"))
        if len(sys.argv) > 1:
            scores, state = session.run(None, {"x": np.ones((1, 3), "f")})
    """)
    assert not analysis.diagnostics
    assert [call.depth for call in analysis.calls] == [Depth.PARTIAL]
