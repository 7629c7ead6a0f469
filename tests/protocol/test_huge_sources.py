"""An open source that is too large to check says so, unless nobody would expect a check."""

import pytest

from tests.callers.javascript.sources import OPEN
from tests.protocol.rig import Rig


@pytest.mark.parametrize(
    ("name", "start", "filler", "expected"),
    [
        ("a.py", "import onnxruntime\n", "a=1\n", ["limit-exceeded"]),
        ("a.js", OPEN, "a=1\n", ["limit-exceeded"]),
        ("a.js", OPEN, "a=1;", []),
        ("a.js", "", "a=1\n", []),
    ],
    ids=["python", "javascript", "minified", "unrelated"],
)
def test_a_huge_open_source(tmp_path, name, start, filler, expected):
    rig = Rig(tmp_path)
    rig.edit(tmp_path / name, start + filler * 1_100_000)
    rig.wait()
    assert rig.rules(tmp_path / name) == expected
