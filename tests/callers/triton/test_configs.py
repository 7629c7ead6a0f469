"""Checks Triton configs. Each fix must settle its fault, and no half-typed config may break the check."""

import random
import re
from itertools import count, pairwise
from pathlib import Path

import onnxruntime
import pytest

from lsp_server.base.diagnostics import apply_edits
from lsp_server.base.text import Text
from lsp_server.callers.rules import rule_pages
from lsp_server.callers.triton import analyse_source
from lsp_server.callers.triton.config import ConfigFile
from lsp_server.workspace.host import RecordingHost
from tests.callers.projects import MODELS, read_cases
from tests.support.cases import assert_diagnostics
from tests.support.terminal import run

CONFIG = "net/config.pbtxt"
CASES = dict(read_cases(Path(__file__).with_name("cases.md")))
MODEL_RULES = ("unknown-", "missing-input", "wrong-", "model-cannot-batch")


def set_up(project, title):
    """Writes a case's other files, and returns its config."""
    *others, (_, config) = CASES[title].items()
    for name, content in others:
        project.write(name, MODELS.get(f"{content.strip()}.onnx", content))
    return config


def project_host(project):
    return RecordingHost(project.root, project.source, project.model, project.model_paths)


def analyse(project, content):
    text = Text(project.root / CONFIG, content)
    return text, analyse_source(text, project_host(project))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("title", CASES)
def test_case(project, title, newline):
    text, analysis = analyse(project, set_up(project, title).replace("\n", newline))
    assert_diagnostics(text, analysis.diagnostics)
    for diagnostic in analysis.diagnostics:
        for fix in diagnostic.fixes:
            fixed, after = analyse(project, apply_edits(text.content, fix.edits))
            assert len(after.diagnostics) < len(analysis.diagnostics), fixed.content
            assert "\n" not in fixed.content.replace(newline, "")
            assert ConfigFile(fixed, None).slip is None


@pytest.mark.parametrize("title", CASES)
def test_a_half_typed_config_has_at_most_one_syntax_error(project, title):
    content = re.sub(r" *# (error|warning).*", "", set_up(project, title))
    for token in list(re.finditer(r"\w+|\S", content))[::3]:
        for typed in (content[: token.end()], content[: token.start()] + content[token.end() :]):
            text, analysis = analyse(project, typed)
            assert all(
                0 <= d.location.span.start <= d.location.span.end <= len(typed) for d in analysis.diagnostics
            )
            if ConfigFile(text, None).slip:
                assert sum(d.rule == "invalid-triton-config" for d in analysis.diagnostics) <= 1
                assert not any(d.rule.startswith(MODEL_RULES) for d in analysis.diagnostics)


@pytest.mark.parametrize(
    "page", [p for p in rule_pages() if "```pbtxt" in p.text], ids=lambda page: page.name
)
def test_the_example_of_a_rule(project, page):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page.text, re.DOTALL))
    is_ensemble = "ensemble_scheduling" in blocks["pbtxt"]
    project.write(f"{'classifier' if is_ensemble else 'net'}/1/model.onnx", blocks["onnx"])
    text, analysis = analyse(project, blocks["pbtxt"])
    assert [(d.rule, d.severity) for d in analysis.diagnostics] == [(page.name, page.severity)]
    assert_diagnostics(text, analysis.diagnostics)


@pytest.mark.parametrize(
    "start", ["", "max_batch_size: 8 # no line break", 'output { name: "z" }\nbackend: "onnxruntime"']
)
@pytest.mark.parametrize("model", MODELS)
def test_written_blocks_have_the_shapes_of_a_real_session(project, model, start):
    session = onnxruntime.InferenceSession(project.write("net/1/model.onnx", MODELS[model]))
    [rewrite] = analyse(project, start)[1].rewrites
    text, analysis = analyse(project, apply_edits(start, rewrite.edits))
    assert (analysis.diagnostics, analysis.rewrites) == ((), ())
    config = ConfigFile(text, project_host(project)).config
    batch = [-1] * (config.max_batch_size > 0)
    assert {entry.name: [*batch, *entry.shape] for entry in config.listed("input", "output")} == {
        port.name: [size if isinstance(size, int) else -1 for size in port.shape] or [*batch, 1]
        for port in (*session.get_inputs(), *session.get_outputs())
    }


def test_writing_the_blocks_keeps_what_the_model_does_not_decide(project):
    project.write("net/1/model.onnx", MODELS["text.onnx"])
    old = """max_batch_size: 8
input { name: "ids" data_type: TYPE_INT32 dims: [ 128 ] }  # as trained
output { name: "hidden" dims: [ 128 ] label_filename: "labels.txt" }
input { name: "segments" }
dynamic_batching { }
"""
    [rewrite] = analyse(project, old)[1].rewrites
    assert " ".join(apply_edits(old, rewrite.edits).split()) == (
        'max_batch_size: 8 input { name: "ids" data_type: TYPE_INT64 dims: [ 128 ] } # as trained '
        'output { name: "hidden" data_type: TYPE_FP32 dims: [ -1 ] label_filename: "labels.txt" } '
        'input { name: "mask" data_type: TYPE_INT64 dims: [ -1 ] } '
        "dynamic_batching { }"
    )


def test_writing_the_blocks_changes_only_what_is_wrong(project):
    project.write("net/1/model.onnx", MODELS["text.onnx"])
    old = """max_batch_size: 4
input [  # from the tokenizer
  {
    name: "input_ids"  # padded
    data_type: TYPE_INT32
    dims: [ -1,  # the batch
            128 ]
  }  # the only one so far
]
output [
  { name: "hidden" data_type: TYPE_FP32 dims: -1 },
  { name: "größe" label_filename: "sizes.txt" },
  { name: "pooled" data_type: TYPE_FP32 dims: 8 }
]
"""
    new = """max_batch_size: 4
input [  # from the tokenizer
  {
    name: "ids"  # padded
    data_type: TYPE_INT64
    # the batch
    dims: [ 128 ]
  },  # the only one so far
  {
    name: "mask"
    data_type: TYPE_INT64
    dims: [ -1 ]
  }
]
output [
  { name: "hidden" data_type: TYPE_FP32 dims: -1 }
  # { name: "größe" label_filename: "sizes.txt" },
]
"""
    [rewrite] = analyse(project, old)[1].rewrites
    assert apply_edits(old, rewrite.edits) == new


def random_config(choose, newline):
    """Its entries are right, wrong or incomplete, in any layout, with numbered comments and label files."""
    numbers, words = count(), ["max_batch_size: 4", choose(["", ";"])]
    for side in [choose(["input", "output"]) for _ in range(choose(range(4)))]:
        entries = []
        for _ in range(choose(range(4))):
            name = choose(["ids", "mask", "hidden", "masks", "other"])
            fields = [
                choose([f'name: "{name}"'] * 4 + [""]),
                choose(["data_type: TYPE_INT64 ,", "data_type: TYPE_FP16", ""]),
                choose(["dims: [ -1 ]", "dims: 1 dims: 8", "dims: [ 8 ] reshape { shape: [ 2 , 4 ] }", ""]),
                choose([f'label_filename: "kept{next(numbers)}."', ""]) if side == "output" else "",
            ]
            entries.append(f"{{ {' '.join(fields)} }}")
        as_list = [f"{side} [ {' , '.join(entries)} ]"]
        words += choose([as_list, [f"{side} {entry} {choose(['', ','])}" for entry in entries]])
    gaps = [" "] * 6 + [newline, f"{newline}  ", f" # kept{{}}., {newline}"]
    return "".join(word + choose(gaps).format(next(numbers)) for word in " ".join(words).split())


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_no_edit_loses_a_comment_and_writing_loses_no_field(project, newline):
    project.write("net/1/model.onnx", MODELS["text.onnx"])
    choose = random.Random(0).choice
    for old in (random_config(choose, newline) for _ in range(60)):
        analysis = analyse(project, old)[1]
        assert analysis.rewrites or not analysis.diagnostics, old
        for fix in (*analysis.rewrites, *(fix for d in analysis.diagnostics for fix in d.fixes)):
            spans = sorted(edit.span for edit in fix.edits)
            assert all(first.end <= second.start for first, second in pairwise(spans)), old
            new, is_writing = apply_edits(old, fix.edits), fix in analysis.rewrites
            assert all(kept in new for kept in re.findall(r"kept\d+\." + ("" if is_writing else ","), old)), (
                new
            )
            assert ConfigFile(Text(Path(CONFIG), new), None).slip is None, new
            if is_writing:
                after = analyse(project, new)[1]
                assert (after.diagnostics, after.rewrites) == ((), ()), new


def test_a_fix_must_suit_every_served_version(project):
    model = "net (float[n, {0}] x, {1}[n, 2] z) => (float[n, {0}] y) {{ y = Relu (x) }}"
    project.write("net/1/model.onnx", model.format(3, "int32"))
    project.write("net/2/model.onnx", model.format(4, "int64"))
    config = """platform: "onnxruntime" max_batch_size: 2 version_policy { all { } }
input { name: "x" data_type: TYPE_FP16 dims: 3 }
input { name: "z" data_type: TYPE_FP32 dims: 2 }
output { name: "why" data_type: TYPE_FP32 dims: 3 }
"""
    text, analysis = analyse(project, config)
    assert [(text[d.location.span], [fix.title for fix in d.fixes]) for d in analysis.diagnostics] == [
        ('"onnxruntime"', ["Change to 'onnxruntime_onnx'"]),
        ("TYPE_FP16", ["Change to TYPE_FP32"]),
        ("3", []),
        ("TYPE_FP32", []),
        ('"why"', ["Change to 'y'"]),
    ]


def test_the_command_counts_configs_and_fixes_them(project):
    project.write("net/1/model.onnx", MODELS["rows.onnx"])
    path = project.write(
        CONFIG, '\ufeffmax_batch_size: 2\r\ninput { name: "x" data_type: TYPE_FP64 dims: 3 }'
    )
    project.write("later/config.pbtxt", 'backend: "onnxruntime"')
    project.write("engine/config.pbtxt", 'backend: "tensorrt"')
    project.write("main.cpp", 'load("net/1/model.onnx");')
    assert "wrong-input-dtype" in run("check", path).stdout
    assert run("check", "--fix", project.root).stdout.splitlines() == [
        "No problems in 1 model and 2 Triton configs.",
        "2 model calls: 1 checked, 1 not checked",
    ]
    assert (
        path.read_bytes().decode()
        == '\ufeffmax_batch_size: 2\r\ninput { name: "x" data_type: TYPE_FP32 dims: 3 }'
    )
    assert "is not there" in run("check", "--strict", project.root).stdout


def test_versions_past_the_limit_are_said_to_be_left_out(project):
    for version in range(1, 10):
        project.write(f"net/{version}/model.onnx", MODELS["rows.onnx"])
    gaps = [
        analyse(project, f'backend: "onnxruntime" version_policy {{ latest {{ num_versions: {count} }} }}')[1]
        .calls[0]
        .gap
        for count in (8, 9)
    ]
    assert [gap and gap.reason for gap in gaps] == [None, "only the 8 highest of its versions were compared"]


def test_a_config_that_cannot_be_read_is_not_taken_for_an_empty_one(project):
    project.write("net/1/model.onnx", MODELS["rows.onnx"])
    (project.root / CONFIG).symlink_to("absent")
    said = run("check", project.root / CONFIG).stdout
    assert "[unreadable-file]" in said
    assert "1 checked" not in said


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("parameters { " * 33 + "}" * 33, "nested more than 32 levels deep"),
        ("input { }\n" * 1001, "more than 1,000 inputs and outputs"),
        (" " * 100_000, "more than 100,000 characters"),
    ],
    ids=["nesting", "tensors", "size"],
)
def test_a_limit_is_named(project, fields, words):
    _, analysis = analyse(project, f'backend: "onnxruntime"\n{fields}')
    assert any(words in each.message for each in analysis.diagnostics)
