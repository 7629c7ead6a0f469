"""A limit that keeps something from being checked is named."""

import pytest

from lsp_server.base.diagnostics import Severity
from lsp_server.callers.coverage import Depth
from lsp_server.callers.python.library import tokenizer_files
from lsp_server.callers.rules.unchecked_call import unchecked

RUN = '.run(None, {"x": np.ones((1, 3), np.float32)})'
ROWS = 'ort.InferenceSession("rows.onnx")'
READERS = {
    "c.json": ('{"m": "rows.onnx"}', 1 << 20, "1.0 MiB", 'import json; m = json.load(open("c.json"))["m"]'),
    "c.yaml": ("m: rows.onnx", 1 << 15, "32.0 KiB", 'import yaml; m = yaml.safe_load(open("c.yaml"))["m"]'),
    "c.toml": ('m = "rows.onnx"', 1 << 16, "64.0 KiB", 'import toml; m = toml.load("c.toml")["m"]'),
    "c.ini": (
        "[a]\nm = rows.onnx",
        1 << 14,
        "16.0 KiB",
        'import configparser; c = configparser.ConfigParser(); c.read("c.ini"); m = c["a"]["m"]',
    ),
    ".env": ("M=rows.onnx", 1 << 16, "64.0 KiB", 'import dotenv; dotenv.load_dotenv(); m = os.getenv("M")'),
}


@pytest.mark.parametrize(("count", "rules"), [(200, []), (201, ["limit-exceeded"])])
def test_mentions_past_the_limit_are_told_of(project, count, rules):
    code = "".join(f'print("net{number}.onnx")\n' for number in range(count))
    assert [each.rule for each in project.analyse(code)[1].diagnostics] == rules


@pytest.mark.parametrize("name", READERS)
def test_a_settings_file_that_is_too_large_is_named(project, name):
    content, most, size, reading = READERS[name]
    for model in ("rows.onnx", "half.onnx"):
        project.write_models_for(model)
    code = f"{reading}\nort.InferenceSession(m){RUN}"
    project.write(name, content.ljust(most, "\n"))
    assert [call.gap for call in project.analyse(code)[1].calls] == [None]
    project.write(name, content.ljust(most + 1, "\n"))
    (call,) = project.analyse(code)[1].calls
    assert f"'{name}' (over {size}) is too large to be read" in call.gap.reason
    assert "smaller file" in call.gap.cure


@pytest.mark.parametrize(
    ("name", "making", "ids"),
    [
        ("tokenizer_config.json", 'transformers.AutoTokenizer.from_pretrained("t")', '("a")["input_ids"]'),
        ("tokenizer.json", 'tokenizers.Tokenizer.from_file("t/tokenizer.json")', '.encode("a").ids'),
    ],
)
def test_a_tokenizer_file_that_is_too_large_is_named(project, monkeypatch, name, making, ids):
    monkeypatch.setattr(tokenizer_files, "MOST_BYTES_READ", 1 << 20)
    project.write(f"t/{name}", "{}".ljust((1 << 20) + 1))
    code = f'import tokenizers, transformers\n{ROWS}.run(None, {{"x": prepare({making}{ids})}})'
    (call,) = project.analyse(code)[1].calls
    assert f"'{name}' (over 1.0 MiB)" in call.gap.reason


@pytest.mark.parametrize(
    ("run", "depth", "hints"),
    [
        (RUN, Depth.CHECKED, 0),
        ('.run(None, {"x": unknown})', Depth.PARTIAL, 0),
        (".run(None, unknown)", Depth.UNCHECKED, 1),
    ],
)
def test_a_large_file_of_labels_changes_no_verdict(project, run, depth, hints):
    project.write("labels.yaml", "- label\n" * 5000)
    _, analysis = project.analyse(f'import yaml; labels = yaml.safe_load(open("labels.yaml"))\n{ROWS}{run}')
    assert [call.depth for call in analysis.calls] == [depth]
    assert len(unchecked(analysis.calls, Severity.HINT)) == hints
