"""A loop that stops after a pass which read nothing that changed must give the errors that more would."""

import random

import pytest

from lsp_server.base.diagnostics import Severity
from lsp_server.callers.python.interpreter import loops

START = """
session = ort.InferenceSession("rows.onnx")
a = b = c = np.ones((1, 3))
rows, more, feed = [], [a], {"x": a}
def latest():
    return a
def collect(item):
    rows.append(item)
"""
STATEMENTS = """
{v} = {e}
{v} = {e}
{v} = {e}
{l}.append({e})
collect({e})
feed["x"] = {e}
either = rows if os.urandom(1) else more; either.append({e})
session.run(None, {{"x": {e}}})
session.run(None, feed)
""".strip().splitlines()
EXPRESSIONS = """
{v}
{v}
{v}.astype(np.float32)
np.ones((1, 3), np.int64)
np.ones((2, 3))
np.ones((1, len({l})), np.float32)
latest()
more[-1]
feed["x"]
""".strip().splitlines()
HEADERS = ["for _ in os.urandom(2):", "if os.urandom(1):"]
END = [f'session.run(None, {{"x": {x}}})' for x in ("a", "b", "c", "rows[0]", "more[-1]", 'feed["x"]')]


def block(chance, depth):
    for _ in range(chance.randint(1, 4)):
        if depth < 3 and chance.random() < 0.3:
            yield "    " * depth + chance.choice(HEADERS)
            yield from block(chance, depth + 1)
        else:
            pick = {"v": chance.choice("abc"), "l": chance.choice(["rows", "more"])}
            value = chance.choice(EXPRESSIONS).format(**pick | {"v": chance.choice("abc")})
            yield "    " * depth + chance.choice(STATEMENTS).format(e=value, **pick)


@pytest.mark.parametrize("seed", range(2))
def test_further_passes_change_nothing(project, monkeypatch, seed):
    def errors(code):
        _, analysis = project.analyse(code)
        return {(d.rule, d.location.span) for d in analysis.diagnostics if d.severity is Severity.ERROR}

    chance = random.Random(seed)
    programs = ["\n".join([START, HEADERS[0], *block(chance, 1), *END]) for _ in range(40)]
    found = [*map(errors, programs)]
    assert any(found)
    monkeypatch.setattr(loops, "_was_any_read", lambda *_: True)
    for code, quickly in zip(programs, found, strict=True):
        assert quickly == errors(code), code
