import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_server.api import OnnxLspError, pattern_pass
from lsp_server.cli.pass_files import load_pass_file
from lsp_server.operations.rewriting import rewrite
from lsp_server.rewrite.passes.fusing.driver import FUSIONS
from lsp_server.rewrite.patterns.saved import dump_passes, load_saved_passes
from tests.rewrite.oracle import document_for, model_of, rewritten

EXAMPLES = Path(__file__).parents[3] / "examples" / "passes"
# Users have files like this one. It must load for ever, so it is never regenerated.
VERSION_1 = Path(__file__).with_name("version_1.json")
NET = """net (float[n, 2] x) => (float[n, 2] y, float[n, 1] z) {
    a = Transpose <perm = [1, 0]> (x)  b = Transpose <perm = [1, 0]> (a)
    c = Gemm <transB = 1> (b, w, bias)  d = Mul (c, k)
    e = MatMul (d, w)  z = MatMul (d, narrow)
    f = Add (e, x)  g = Add (f, bias)  h = Add (g, bias)  i = Max (h, floor)  y = Gelu (i)
}"""


def net():
    return model_of(NET, 20, w=(2, 2), bias=(2,), k=(), narrow=(2, 1), floor=np.float32("-inf"))


def test_version_1_loads_and_means_what_it_meant():
    outcome = rewritten(net(), *load_saved_passes(VERSION_1))
    assert outcome.operators == ["Gemm", "Concat", "MatMul", "Split", "Sum", "Gelu"]
    assert outcome.node("Gelu").domain == "com.microsoft"


def test_the_saved_example_is_the_python_one():
    assert load_saved_passes(EXAMPLES / "tidy.json") == load_pass_file(EXAMPLES / "tidy.py")


def test_the_example_of_the_manual(tmp_path):
    manual = (EXAMPLES.parents[1] / "docs" / "passes.md").read_text(encoding="utf-8")
    (path := tmp_path / "manual.py").write_text(manual.partition("```python")[2].partition("```")[0])
    source = "net (float[n] x) => (float[n] y) { a = LeakyRelu (x)  y = LeakyRelu <alpha = 0.5> (a) }"
    assert rewritten(source, *load_pass_file(path)).operators == ["LeakyRelu"]


def test_saving_loses_nothing(tmp_path):
    @pattern_pass
    def unusual():
        return lambda op, x: op.Clip(x, None, float("inf")), lambda op, x: op.Pad(x, pads=[0, 0], mode="edge")

    passes = (unusual, *(each for each in FUSIONS if "+" not in each.name))
    (path := tmp_path / "saved.json").write_text(dump_passes(passes), "utf-8-sig", newline="\r\n")
    assert load_saved_passes(path) == passes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1,', '"version": 2,', "has version 2 of the format"),
        ('"version": 1,', '"version": true,', "version must be a whole number"),
        ('"onnx-lsp-passes"', '"other"', 'does not say "format"'),
        ('"rules"', '"rulez"', r"passes\[0\] has the unknown key 'rulez'"),
        ('"op": "Transpose"', '"op": 3', r"passes\[0\].rules\[0\].pattern.steps\[0\].op must be"),
        ('"op": "Transpose"', '"op": "Transpos"', "no operator 'Transpos'"),
        ('{"step": 0}', '{"step": 1}', "No earlier step 1"),
        ('"call": "index"', '"call": "eval"', "no function 'eval'"),
        ('"fold-scale"', '"merge-transposes"', "two passes of one name"),
        ("{", "[" * 100_000, "not valid JSON"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_are_named(tmp_path, old, new, message):
    (path := tmp_path / "saved.json").write_text(VERSION_1.read_text().replace(old, new, 1))
    with pytest.raises(OnnxLspError, match=message):
        load_saved_passes(path)


def test_python_is_never_run_by_the_loader_of_saved_passes(tmp_path):
    (path := tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(OnnxLspError, match="--save-passes"):
        load_saved_passes(path)
    assert not (tmp_path / "ran").exists()


def places_in(data):
    for key, item in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(item, dict | list):
            yield from places_in(item)


@settings(max_examples=80)
@given(st.data())
def test_a_damaged_file_is_refused_or_harmless(tmp_path, data):
    content = json.loads(VERSION_1.read_text())
    places = list(places_in(content))
    index = st.integers(0, len(places) - 1)
    (holder, key), (source, source_key) = places[data.draw(index)], places[data.draw(index)]
    oddities = st.sampled_from([None, -1, 2**70, 0.5, "", [], [[1], 2], ["a"], {}, True])
    holder[key] = json.loads(json.dumps(data.draw(st.just(source[source_key]) | oddities)))
    (path := tmp_path / "saved.json").write_text(json.dumps(content))
    try:
        after = rewrite(document_for(net()), load_saved_passes(path)).after
    except OnnxLspError:
        return
    assert not [finding for finding in after.findings if finding.severity == "error"]
