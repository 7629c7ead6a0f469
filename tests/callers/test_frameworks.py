"""The rules for FastAPI, Streamlit, the libraries of settings and torch's exporter, against them."""

import re
import sys
from pathlib import Path

import onnxruntime
import pytest

from tests.callers.projects import read_cases
from tests.callers.test_arrays import choices, known_share
from tests.callers.test_cases import analyse_files
from tests.support.cases import assert_diagnostics
from tests.support.libraries import require

CASES = dict(read_cases(Path(__file__).parent / "libraries.md"))
NEEDS = {
    "fastapi": ("fastapi", "httpx"),
    "streamlit": ("streamlit",),
    "torch": ("torch", "onnxscript"),
    "pydantic": ("pydantic_settings",),
}
WIDGETS = choices("""st.slider('a'); st.slider('a', 0.0, 1.0); st.slider('a', value=0.5)
    st.slider('a', 0, 9, (1, 2))
    st.slider('a', 1, 9, 2, 1); st.slider('a', step=0.5); st.slider('a', min_value=hide(0.5), max_value=2.0)
    st.number_input('a'); st.number_input('a', 1); st.number_input('a', value=2); st.number_input('a', step=1)
    st.number_input('a', 0.0, 1.0, format='%f'); st.number_input('a', value='min', min_value=1)
    st.sidebar.number_input('a', max_value=3); st.sidebar.slider('a', 0, 5)
    st.selectbox('a', [1, 2]); st.selectbox('a', options=(0.5, 1))
    st.radio('a', range(3)); st.radio('a', ['1', '2']); st.selectbox('a', dict(b=1)); st.checkbox('a')""")
SETTINGS = """
size: 3
shape: [2, 4]
rate: 1e-3
scale: 0.5
kind: int32
copy: ${size}
sizes: [1, "${size}"]
model: {size: 5, mean: [0.5, 1.5], items: 2, layers: [{size: 6}]}
"""
READINGS = choices("""np.zeros(c.size); np.zeros(c['size']); np.zeros(tuple(c.shape)); np.zeros(c.shape[1])
    np.zeros(c.model.size, c.kind); np.array(c.model.mean); np.array([c.rate]); np.array([c.scale, c.size])
    np.zeros(c.get('size', 7)); np.zeros(c.get('none', 7)); np.array([c['copy']]); np.array(list(c.sizes))
    np.zeros(c.model.layers[0].size); np.zeros(c.model['items']); np.zeros(len(c.model))
    np.zeros(len(c.model.items()))""")


@pytest.mark.parametrize("title", CASES)
def test_a_call_fails_just_where_it_is_reported(project, monkeypatch, title):
    code, driver = CASES[title]["main.py"], CASES[title].get("driver.py", "")
    text, analysis = analyse_files(project, CASES[title])
    assert_diagnostics(text, analysis.diagnostics)
    require(*NEEDS[re.search("|".join(NEEDS), code)[0]])
    has_failed, run = {}, onnxruntime.InferenceSession.run

    def noting(*arguments):
        line = sys._getframe(1).f_lineno - 1
        try:
            has_failed[line] = run(*arguments) is None
        except Exception:  # noqa: BLE001
            has_failed[line] = True

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", noting)
    project.write("main.py", text.content + driver)
    assert project.run() is None
    reported = {text.line_of(found.location.span.start) for found in analysis.diagnostics}
    lines = [text.line_of(call.location.span.start) for call in analysis.calls]
    assert has_failed == {line: line in reported for line in lines}


def test_the_widgets_of_streamlit():
    require("streamlit")
    starts, steps = (
        choices("np.array([{widget}]); np.array([[{widget}, {widget}]])"),
        choices("{a} * {widget}"),
    )
    assert known_share(range(15), "import streamlit as st", starts, steps, {"widget": WIDGETS}) > 0.3


@pytest.mark.parametrize(
    ("library", "reading"),
    [
        ("omegaconf", "omegaconf.OmegaConf.load({})"),
        ("omegaconf", "omegaconf.OmegaConf.create(yaml.safe_load(open({})))"),
        ("easydict", "easydict.EasyDict(yaml.safe_load(open({})))"),
        ("box", "box.Box(yaml.safe_load(open({})))"),
    ],
)
def test_settings_with_dots(tmp_path, monkeypatch, library, reading):
    require(library)
    monkeypatch.chdir(tmp_path)
    Path("settings.yaml").write_text(SETTINGS)
    header = f"import yaml, {library}; c = {reading.format(repr('settings.yaml'))}"
    assert known_share(range(8), header, READINGS, READINGS, {}) > 0.3
