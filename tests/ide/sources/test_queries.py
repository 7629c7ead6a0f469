"""The editor's queries. `|` marks the cursor."""

import pytest

from lsp_server.base.diagnostics import apply_edits
from lsp_server.base.settings import Settings
from lsp_server.base.text import Span
from lsp_server.ide import sources
from lsp_server.workspace.snapshot import Snapshot, SourceDocument
from tests.callers.projects import IMPORTS, MODELS, Project

TEXT = 'session = ort.InferenceSession("text.onnx")\nids = np.ones((2, 5), np.int64)\n'
RUN = 'session.run(None, {"ids": ids, "mask": ids})'


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def opened(project, code, **settings):
    text, analysis = project.analyse(code.replace("|", ""))
    document = SourceDocument(text, project.root, Settings(**settings), analysis, analysis.diagnostics)
    snapshot = Snapshot((project.root,), tuple(project.model_paths()), project.documents)
    return snapshot, document, len(IMPORTS) + 1 + code.find("|")


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        ('ort.InferenceSession("te|xt.onnx")', ["ids", "hidden", "int64[batch, seq]"]),
        ('PATHS = ["a", "te|xt.onnx"]', ["hidden"]),
        ("ort.InferenceSession(sys.argv[1])  # onnx-lsp: model=te|xt.onnx", ["hidden"]),
        ('PATH = os.path.join(sys.argv[1], "te|xt.onnx")', ["hidden", "is a guess"]),
        ('import onnx\nmod|el = onnx.load("text.onnx")', ["hidden"]),
        (TEXT + "print(sess|ion)", ["hidden"]),
        (TEXT + 'session.run(None, {"ma|sk": ids})', ["mask", "int64[batch, seq]"]),
        (TEXT + "session.run(None, dict(ma|sk=ids))", ["mask", "int64[batch, seq]"]),
        (TEXT + 'WATCHED = "mas|ked"', ["masked", "Mul", "Cast"]),
        (TEXT + f"outputs = {RUN}\noutputs[|0]", ["hidden", "float32[2, 5]"]),
        (TEXT + f"outputs = {RUN}\nout|puts[0]", ["List of the results", "float32[2, 5]"]),
        (
            TEXT + RUN.replace("run", "r|un"),
            ["**Checked** against `text.onnx`", "| `int64[2, 5]` |", "hidden"],
        ),
        (TEXT + 'session.r|un(None, {"ids": ids, "mask": mask})', ["Checked in part", "| not known |"]),
        ("def f(session):\n    session.r|un(None, {})", ["Not checked", "where its session is made"]),
    ],
)
def test_hover(project, code, parts):
    markdown = sources.hover(*opened(project, code)).markdown
    assert [part for part in parts if part not in markdown] == []


@pytest.mark.parametrize(
    "code", ['print("hel|lo")', "i|ds", "np.on|es(1)", RUN.replace("None", "No|ne") + "[0]"]
)
def test_nothing_is_said_elsewhere(project, code):
    arguments = opened(project, TEXT + code)
    assert sources.hover(*arguments) is None
    assert sources.definition(*arguments) == []


def test_hover_says_how_many_models_it_leaves_out(project):
    names = [f"net{number}.onnx" for number in range(5)]
    for name in names:
        project.write(name, MODELS["rows.onnx"])
    code = f"for path in {names}:\n    ort.InferenceSession(path).run(None, {{'|x': np.ones((1, 3), 'f')}})"
    assert sources.hover(*opened(project, code)).markdown.endswith("*and 2 more models*")
    assert len(sources.definition(*opened(project, code))) == 5


def test_hover_tells_namesakes_apart_by_the_whole_path(project):
    project.write("model.onnx", MODELS["rows.onnx"])
    project.write("text/model.onnx", MODELS["text.onnx"])
    markdown = sources.hover(
        *opened(project, 'PATH = Path(__file__).parent / "text" / "mod|el.onnx"')
    ).markdown
    assert "hidden" in markdown
    assert "guess" not in markdown


@pytest.mark.parametrize(
    ("code", "labels", "first_gives"),
    [
        ('session.run(None, {"|"})', ["ids", "mask"], '{"ids"}'),
        ('session.run(None, {"m|', ["ids", "mask"], '{"ids'),
        ("session.run(None, {'ids': ids, 'm|x'})", ["mask"], "ids, 'mask'}"),
        ('session.run(None, {\n    "ids": ids[:, :1],\n    m|\n})', ["mask"], '    "mask"\n'),
        ("session.run(None, {|})", ["ids", "mask", '{"ids": …, "mask": …}'], '{"ids"}'),
        ("session.run(None, |)", ['{"ids": …, "mask": …}'], '{"ids": ${1:ids}, "mask": ${2:mask}})'),
        ("session.run(None, dict(ids=ids, m|))", ["mask"], "mask=))"),
        ('session.run(["|"], {})', ["hidden"], '["hidden"]'),
        ('session.run(input_feed={}, output_names=["|', ["hidden"], '["hidden'),
        ('feed = {"ids": ids, "|"}\nsession.run(None, feed)', ["mask"], '"mask"}'),
        ('feed = {}\nfeed.update({"|"})\nsession.run(None, feed)', ["ids", "mask"], '({"ids"})'),
        ('ort_inputs = {"|', ["ids", "mask"], '{"ids'),
        ('feed = {}\nfeed["|"]\nsession.run(None, feed)', ["ids", "mask"], 'feed["ids"]'),
        ('def f(x):\n    return session.run(None, x)\nf({"|": ids})', ["ids", "mask"], '{"ids": ids}'),
        ('binding = session.io_binding()\nbinding.bind_output("|")', ["hidden"], '("hidden")'),
        ('class A:\n    def __init__(self):\n        self.net = session\n'
         '    def f(self):\n        self.net.run(None, {"|', ["ids", "mask"], '{"ids'),
        ('ort.InferenceSession("|")', ["text.onnx"], 'ort.InferenceSession("text.onnx")\n'),
        ('MODEL_PATH = "./t|"', ["./text.onnx"], '"./text.onnx"'),
        ("# onnx-lsp: model=|", ["text.onnx"], "model=text.onnx"),
    ],
)  # fmt: skip
def test_completion(project, code, labels, first_gives):
    snapshot, document, offset = opened(project, f"{TEXT}{code}\n")
    items = sources.complete(snapshot, document, offset)
    assert [item.label for item in items] == labels
    assert first_gives in apply_edits(document.text.content, (items[0].edit,))[len(IMPORTS + TEXT) :]


def test_completion_offers_no_keyword_as_an_argument_and_shows_odd_dims_spelled_out(project):
    project.write("odd.onnx", 'net (float["a\u202eb"] x, float[1] from) => (float[1] y) { y = Neg (from) }')
    code = 'session = ort.InferenceSession("odd.onnx")\nsession.run(None, dict(|))'
    items = sources.complete(*opened(project, code))
    assert [(item.label, item.detail) for item in items] == [("x", r"float32[a\u202eb]")]


HERE = "HERE = Path(__file__).resolve().parent\nMODELS = (\n    HERE / 'models'\n)\n"


@pytest.mark.parametrize(
    ("code", "labels"),
    [
        ('ort.InferenceSession(MODELS / "|")', ["a.onnx", "big/b.onnx"]),
        ('ort.InferenceSession(str(MODELS / "big" / "|', ["b.onnx"]),
        ('path = Path(__file__).parent / "|"', ["c.onnx", "models/a.onnx", "models/big/b.onnx"]),
        ('path = Path("|', ["c.onnx", "models/a.onnx", "models/big/b.onnx"]),
        ('path = Path("models/big", "|")', ["b.onnx"]),
        ('path = MODELS.joinpath("big", "|")', ["b.onnx"]),
        ('with open(os.path.join("models", "big", "|', ["b.onnx"]),
        ('path = os.path.join(os.path.dirname(__file__), "models/big", "|")', ["b.onnx"]),
        ('MODEL_PATH = f"{MODELS}/|"', ["a.onnx", "big/b.onnx"]),
        ('MODEL_PATH = str(MODELS) + "|"', ["/a.onnx", "/big/b.onnx"]),
        ('ort.InferenceSession(os.path.join(sys.argv[1], "|"))', ["c.onnx", "a.onnx", "b.onnx"]),
        ('log = os.path.join(sys.argv[1], "|")', []),
        ('ort.InferenceSession(HERE / "absent" / "|")', []),
        ('ort.InferenceSession(MODELS / "a.onnx", providers=["|"])', []),
        ('MODEL_PATH = ", ".join(["|"])', []),
    ],
)
def test_a_path_is_completed_from_what_stands_before_it(project, code, labels):
    for name in ("models/a.onnx", "models/big/b.onnx", "c.onnx"):
        project.write(name, MODELS["rows.onnx"])
    assert [item.label for item in sources.complete(*opened(project, HERE + code))] == labels


TWO = 'encoder = ort.InferenceSession("rows.onnx")\ndecoder = ort.InferenceSession("image.onnx")\n'


@pytest.mark.parametrize(
    ("code", "labels"),
    [
        ('encoder.run(None, {"|"})', ["x"]),
        ('encoder.run(None, {"|\ndecoder.run(None, {})', ["x"]),
        ('feed = {}\nencoder.run(None, feed)\nfeed = {"|\nprint("a line that is long")\n'
         'decoder.run(None, feed)', ["image"]),
        ('enc_inputs = {"|"}', ["x"]),
        ('inputs = {"|"}', ["image", "x"]),
        ('s = encoder\nif s.run(None, {"|"}): pass\ns = decoder', ["x"]),
    ],
)  # fmt: skip
def test_a_feed_is_completed_for_its_own_session(project, code, labels):
    assert [item.label for item in sources.complete(*opened(project, TWO + code))] == labels


@pytest.mark.parametrize(
    "code",
    [
        'other = {"|"}',
        'session.run(None, {"ids": "|"})',
        'session.run(None, {"ids": np.ones(|)})',
        'open("|")',
        'job.run(None, {"|"})',
        "session.run(None, {  # |\n})",
        "session.|",
        'session.run(None, {"ids": ids[|]})',
    ],
)
def test_no_completion_elsewhere(project, code):
    assert sources.complete(*opened(project, TEXT + code)) == []


def test_inlay_hints_follow_the_names_of_results(project):
    code = TEXT + f"outputs = {RUN}\n(hidden,) = outputs\nfirst = session.run(None, unknown)[0]\nother = ids"
    snapshot, document, _ = opened(project, code)
    content = document.text.content
    hints = sources.inlay_hints(snapshot, document, Span(0, len(content)))
    assert [content[: hint.offset].split()[-1] + hint.label for hint in hints] == [
        "outputs: [float32[2, 5]]",
        "(hidden: float32[2, 5]",
        "first: float32[batch, seq]",
    ]
    assert sources.inlay_hints(*opened(project, code, inlay_hints=False)[:2], Span(0, len(content))) == []


@pytest.mark.parametrize(
    ("code", "name"), [('session.run(["hid|den"], {})', "hidden"), ('print("te|xt.onnx")', "net")]
)
def test_definition_leads_into_the_model(project, code, name):
    ((text, span),) = sources.definition(*opened(project, TEXT + code))
    assert (text.path.name, text[span]) == ("text.onnx", name)


def test_lenses_stand_on_the_line_that_names_a_model(project):
    snapshot, document, _ = opened(project, TEXT + RUN)
    found = [(document.text[span], *command[1:]) for span, command in sources.lenses(snapshot, document)]
    arguments = (project.root / "text.onnx",)
    assert found == [('"text.onnx"', name, arguments) for name in ("onnx.previewGraph", "onnx.openAsText")]


def after_action(project, code, title):
    snapshot, document, offset = opened(project, code)
    (action,) = (a for a in sources.actions(snapshot, document, Span(offset, offset)) if a.title == title)
    edited = apply_edits(document.text.content, action.edits).partition("\n")[2]
    return edited, [diagnostic.rule for diagnostic in project.analyse(edited)[1].diagnostics]


def test_a_fix_is_offered_at_its_diagnostic(project):
    edited, rules = after_action(project, TEXT + RUN.replace("mask", "ma|ks"), "Change to 'mask'")
    assert (edited, rules) == (TEXT + RUN, [])


def test_ignoring_adds_to_the_comment_that_is_there(project):
    code = TEXT + 'session.run(["x"], \\\n    {|})'
    edited, rules = after_action(project, code, "Ignore missing-input on this line")
    assert rules == ["unknown-output"]
    edited, rules = after_action(project, edited.replace('"x"', '"|x"'), "Ignore unknown-output on this line")
    assert edited.endswith("  # onnx-lsp: ignore[missing-input, unknown-output]")
    assert rules == []


@pytest.mark.parametrize(
    "code",
    ["session = ort.Inference|Session(sys.argv[1])\nsession.run(None, {})",
     "def predict(session: ort.InferenceSession):\n    session.r|un(None, {})"],
)  # fmt: skip
def test_picking_a_model_gets_the_calls_checked(project, code):
    project.write("models/my net.onnx", MODELS["rows.onnx"])
    edited, rules = after_action(project, code, "Check against 'models/my net.onnx'")
    assert ")  # onnx-lsp: model=models/my net.onnx" in edited
    assert rules == ["missing-input"]
