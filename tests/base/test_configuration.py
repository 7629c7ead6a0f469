import codecs
import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsp_server.base.configuration import load_configuration
from lsp_server.base.diagnostics import Severity
from lsp_server.base.settings import Ignore, PrintOptions, Settings
from lsp_server.base.toml_places import find_places
from lsp_server.document.configuration import configuration_for
from tests.support.cases import assert_diagnostics

RULES = frozenset({"dead-node", "unused-input"})
EVERYTHING = """
exclude = ["build/"]
target = "none"
weights = false
inlay-hints = false
passes = "passes/fuse.json"
rules = { dead-node = "off", unused-input = "error" }
dims = { batch = 2, "past + 1" = 0 }
printing = { profile = "short", precision = 1, threshold = 2, edgeitems = 3, linewidth = 4, sci-mode = false }
ignore = [{ rules = ["dead-node"], paths = "é/", subjects = ["a*"] }]
"""


def load(folder, content, name="onnx-lsp.toml", editor=None):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_configuration(folder, RULES, editor)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("onnx-lsp.toml", EVERYTHING),
        ("pyproject.toml", f"[project]\nname = 'app'\n[tool.onnx-lsp]{EVERYTHING}"),
        ("onnx-lsp.toml", f"[tool.onnx-lsp]{EVERYTHING}"),
        ("onnx-lsp.toml", codecs.BOM_UTF8 + EVERYTHING.replace("\n", "\r\n").encode()),
        ("onnx-lsp.toml", EVERYTHING.encode("utf-16")),
    ],
    ids=["own file", "pyproject", "copied section", "BOM and CRLF", "UTF-16"],
)
def test_every_setting(tmp_path, name, content):
    expected = Settings(
        root=tmp_path,
        rules={"dead-node": None, "unused-input": Severity.ERROR},
        ignore=(Ignore(("dead-node",), ("é/",), ("a*",)),),
        exclude=("build/",),
        dims={"batch": 2, "past + 1": 0},
        target="none",
        weights=False,
        printing=PrintOptions("short", 1, 2, 3, 4, False),
        inlay_hints=False,
        passes=(tmp_path / "passes" / "fuse.json",),
    )
    assert load(tmp_path, content, name) == (expected, (), ())


def test_the_nearest_file_with_settings_applies(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "pyproject.toml").write_text("[tool.onnx-lsp]\ntarget = 'none'")
    (tmp_path / "onnx-lsp.toml").write_text("weights = false")
    for foreign in ("[project]\ndependencies = ['onnx-lsp']", "[project\ndependencies = ['onnx-lsp']"):
        assert load(tmp_path / "app", foreign, "pyproject.toml") == (
            Settings(tmp_path, weights=False),
            (),
            (),
        )


def test_the_checkbox_can_only_hide_inlay_hints(tmp_path):
    def are_shown(file, **editor):
        settings, _, problems = load(tmp_path, file, editor=editor)
        assert problems == ()
        return settings.inlay_hints

    assert are_shown("", showInlayHints=True, inlayHints=None)
    assert not are_shown("", showInlayHints=False, inlayHints=True)
    assert not are_shown("", showInlayHints=True, inlayHints=False)
    assert not are_shown(EVERYTHING, showInlayHints=True, inlayHints=None)
    assert are_shown(EVERYTHING, showInlayHints=True, inlayHints=True)


def test_the_editor_overrides_the_file(tmp_path):
    editor = {
        "rules": {"dead-node": "hint"},
        "exclude": ["old/"],
        "target": None,
        "inlayHints": True,
        "printing": {"sciMode": True, "precision": None},
        "interpreter": "python",
        "trace": {"server": "off"},
        "wieghts": True,
    }
    settings, _, problems = load(tmp_path, EVERYTHING, editor=editor)
    assert settings.rules == {"dead-node": Severity.HINT, "unused-input": Severity.ERROR}
    assert (settings.exclude, settings.target, settings.inlay_hints) == (("build/", "old/"), "none", True)
    assert settings.printing == PrintOptions("short", 1, 2, 3, 4, True)
    assert problems == ("There is no setting 'wieghts'. Did you mean 'weights'?",)


def test_mistakes_are_shown_on_their_lines_and_the_rest_applies(tmp_path):
    content = """
    [tool.other]
    weights = 1.5
    text = '''
    [tool.onnx-lsp]'''
    [tool.onnx_lsp]            # warning: invalid-setting "is called [tool.onnx-lsp]"
    inlay_hints = false        # warning: invalid-setting "Did you mean 'inlay-hints'?"
    weights = "no"             # warning: invalid-setting "must be true or false"
    target = "onnxruntim"      # warning: invalid-setting "Did you mean"
    dead-node = "off"          # warning: invalid-setting "belongs under 'rules'"
    dims.batch = -1            # warning: invalid-setting "'dims.batch' must be a whole number"
    exclude = [
      "build/",
      3,                       # warning: invalid-setting "Each entry of 'exclude' must be a string, not 3"
    ]
    [tool.onnx_lsp.rules]
    dead_node = "off"          # warning: invalid-setting "Did you mean 'dead-node'?"
    unused-input = "warn"      # warning: invalid-setting "Did you mean"
    [[tool.onnx_lsp.ignore]]
    rules = ["dead-node"]
    [[tool.onnx_lsp.ignore]]
    paths = ["old/"]
    rules = ["dead-nodes"]     # warning: invalid-setting "There is no rule 'dead-nodes'"
    [[tool.onnx_lsp.ignore]]   # warning: invalid-setting "needs 'rules', 'paths' or 'subjects'"
    """
    settings, diagnostics, _ = load(tmp_path, content, "pyproject.toml")
    assert_diagnostics(diagnostics[0].location.text, diagnostics)
    assert settings == Settings(tmp_path, exclude=("build/",), ignore=(Ignore(("dead-node",)),))


def test_broken_toml(tmp_path):
    content = 'weights = false\ntarget = none  # warning: invalid-setting "not valid TOML"\n'
    settings, diagnostics, _ = load(tmp_path, content)
    assert_diagnostics(diagnostics[0].location.text, diagnostics)
    assert settings == Settings(tmp_path)


def test_a_settings_file_that_cannot_be_read(tmp_path):
    (tmp_path / "onnx-lsp.toml").mkdir()
    assert "it is a folder" in load_configuration(tmp_path, RULES).diagnostics[0].message


def test_places_of_every_kind_of_value():
    content = (
        'a = 1979-05-27 07:32:00.5+01:00\nb = [1.5e-3, "x\\"]#", [2], {c.\'d.e\' = """\n""""}]\n'
        "1.5 = -inf # f = 1\n[[g]]\n[[g]]\n[g.h]\ni = 0x1F\n"
    )
    assert tomllib.loads(content)
    values = {path: content[slice(*span)] for path, span in find_places(content).values.items()}
    assert (
        values["b", 1] == '"x\\"]#"'
        and values["b", 2, 0] == "2"
        and values["b", 3, "c", "d.e"].endswith('""""')
    )
    assert values["1", "5"] == "-inf" and values["g", 1, "h", "i"] == "0x1F"


KEYS = st.sampled_from(
    ["rules", "ignore", "exclude", "dims", "printing", "passes", "paths", "precision", "dead-node"]
)
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(alphabet="a[]!\\/*-\0", max_size=5)
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=6
)


@given(st.dictionaries(KEYS, VALUES))
def test_any_editor_settings_give_usable_settings(tmp_path, editor):
    settings = load_configuration(tmp_path, RULES, editor).settings
    assert all(isinstance(pattern, str) for pattern in settings.exclude)
    assert all(type(size) is int and size >= 0 for size in settings.dims.values())


def test_the_manual_shows_valid_settings(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    (tmp_path / "pyproject.toml").write_text(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    settings, diagnostics, _ = configuration_for(tmp_path)
    assert not diagnostics and settings.dims == {"batch": 1}
