"""The count of model calls, and `--strict`."""

import pytest

from tests.support.models import save_model
from tests.support.terminal import run

SESSION = 'import numpy as np, onnxruntime as ort\nsession = ort.InferenceSession("net.onnx")\n'
RUN = 'session.run(None, {"x": np.ones((1, 3), "f")})'
HELPER = "def predict(session, x):\n    return session.run(None, {session.get_inputs()[0].name: x})\n"
UNLINKED = "import sys, onnxruntime as ort\nort.InferenceSession(sys.argv[1]).run(None, {})"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(tmp_path / "net.onnx", "net (float[n, 3] x) => (float[n, 3] y) { y = Relu (x) }")
    return lambda code, name="main.py": (tmp_path / name).write_text(code)


def calls(*flags):
    return run("check", "--format", "json", *flags).json["calls"]


@pytest.mark.parametrize(
    ("code", "statuses"),
    [
        (f"for _ in range(3):\n    {RUN}", ["checked"]),
        ('session.run(None, {"x": np.ones(shape, "f")})', ["partial"]),
        ("session.run(None, feed)", ["unchecked"]),
        ("session.run(None, {key: [[1, 2, 3]]})", ["partial"]),
        (f'{HELPER}predict(session, [[1, 2, 3]])\npredict(session, np.ones((1, 3), "f"))', ["checked"]),
        (f"{HELPER}predict(session, [[1, 2, 3]])\npredict(other, [[1, 2, 3]])", ["partial"]),
        (HELPER, ["unchecked"]),
        (f"if False:\n    {RUN}", ["unchecked"]),
        (f"import pytest\nwith pytest.raises(Exception):\n    {RUN}", ["unchecked"]),
        ('import asyncio\nasyncio.to_thread(session.run, None, {"x": [[1, 2, 3]]})', ["checked"]),
        ("def f(pool, session):\n    pool.submit(session.run, None, feed)", ["unchecked"]),
        ('b = session.io_binding()\nb.bind_cpu_input("x", np.ones((1, 3), "f"))\n'
         'b.bind_output("y")\nsession.run_with_iobinding(b)', ["checked"]),
        (f"class A:\n    def run(self, names, feed):\n        {RUN}\nA().run(None, {{}})", ["checked"]),
        ("def f(self):\n    self.sess.run(self.output_names, self.feed)", ["unchecked"]),
        ('import subprocess\nsubprocess.run(["ls"], 0)\napp.run("0.0.0.0", 80)\napp.run(None, 80)', []),
        ('def f(session):\n    session.run("MATCH (n)", {"a": 1})\n    session.run(query, {"a": 1})', []),
        ("import tensorflow as tf\ndef f(sess):\n    sess.run([loss], {x: 1})", []),
        (f'"""{RUN}"""\n# {RUN}'.replace('"f"', "float"), []),
    ],
)  # fmt: skip
def test_each_call_is_counted_once(write, code, statuses):
    write(SESSION + code)
    assert [call["status"] for call in calls()] == statuses


def test_a_call_counts_as_checked_when_another_file_gives_it_its_model(write):
    write(HELPER, "helper.py")
    assert [call["status"] for call in calls()] == ["unchecked"]
    for name in ("a.py", "z.py"):
        write(f"{SESSION}from helper import predict\npredict(session, [[1, 2, 3]])", name)
    place = {"path": "helper.py", "line": 2, "column": 20}
    assert calls() == [{**place, "status": "checked", "models": ["net.onnx"], "reason": None, "cure": None}]
    assert run("check", "--strict")[0] == 0


def test_importers_that_are_left_out_are_told_unless_they_are_checked_too(write):
    write(HELPER, "helper.py")
    for count, name in enumerate(("a.py", "b.py", "c.py"), 1):
        write(f"{SESSION}from helper import predict\npredict(session, [[1, 2, 3]])", name)
        assert ("not every file that imports" in run("check", "--strict", "helper.py")[1]) == (count > 2)
    assert run("check", "--strict")[0] == 0


def test_a_call_names_every_model_that_it_may_run(write, tmp_path):
    (tmp_path / "other.onnx").write_bytes((tmp_path / "net.onnx").read_bytes())
    write(SESSION.replace('"net.onnx"', '"net.onnx" if input() else "other.onnx"') + RUN)
    assert [(call["status"], call["models"]) for call in calls()] == [("checked", ["net.onnx", "other.onnx"])]


def test_a_fix_that_moves_a_call_does_not_double_it(write):
    write(f"{SESSION}def predict():\n    session.run('y', {{'x': [[1, 2, 3]]}})\n    {RUN}\n", "helper.py")
    write("from helper import predict\npredict()", "a.py")
    assert [call["line"] for call in calls("--fix")] == [4, 5]


def test_the_summary_ends_with_the_count(write):
    write(f"{SESSION}{RUN}\n{RUN}\nsession.run(None, {{key: [[1, 2, 3]]}})\n{UNLINKED}")
    status, text, _ = run("check")
    assert (status, text.splitlines()[-1]) == (0, "4 model calls: 2 checked, 1 in part, 1 not checked")
    assert "unchecked-call" not in text


def test_strict_gives_the_reason_and_the_cure(write):
    write(UNLINKED)
    status, text, _ = run("check", "--strict")
    assert status == 1
    assert "main.py:2:35: warning[unchecked-call] This call is not checked: " in text
    assert "onnx-lsp: model=PATH" in text


@pytest.mark.parametrize("comment", ["ignore[unchecked-call]", "model=net.onnx"])
def test_a_comment_satisfies_strict(write, comment):
    write(UNLINKED.replace("{}", '{"x": [[1, 2, 3]]}') + f"  # onnx-lsp: {comment}")
    assert run("check", "--strict")[0] == 0


def test_the_settings_can_make_an_unchecked_call_an_error(write):
    write(UNLINKED)
    write('[tool.onnx-lsp.rules]\nunchecked-call = "error"', "pyproject.toml")
    assert run("check")[0] == 1
