"""Each source has a mistake on the line that is marked, with a part of its message."""

import re

import pytest

from lsp_server.base.errors import OnnxLspError
from lsp_server.cli.pass_files import load_pass_file

TEMPLATE = """from lsp_server.api import TensorSpec, pattern_pass

@pattern_pass
def example():
    def pattern(op, x, y, alpha):
        {pattern}
    def replacement(op, x, y, alpha):
        {replacement}
    return pattern, replacement
"""
PATTERN, REPLACEMENT = "return op.Elu(x, alpha=alpha)", "return op.Abs(x)"

IN_PATTERN = [
    "return op.Rleu(x)  # Did you mean 'Relu'",
    "return op.relu(x)  # Did you mean 'Relu'",
    "return op.Elu(x, alhpa=1)  # Did you mean 'alpha'",
    "return op.Relu(x, y)  # cannot take 2 inputs",
    "return op.TopK(x, y)  # `outputs=`",
    "a, b = op.Split(x)  # outputs=2",
    "return op.Elu(x, alpha=x)  # is used as a tensor and as an attribute",
    "return op.Relu(x + 1)  # op.Add",
    "return op.Add(x, op.Constant(value_float=1.0))  # plain number",
    "return op.Add(x, {})  # cannot hold a dict",
    "return op.Relu(z)  # NameError",
    "return op.Relu(x) if alpha > 0 else x  # op.require",
    "return op.Relu(x  # SyntaxError",
    f"op.Neg(x)  # Nothing that the pattern returns\n        {PATTERN}",
    f"op.require(y.rank == 2)  # 'y' has no value\n        {PATTERN}",
    f"op.require(alpha.value == 2)  # Only a tensor has\n        {PATTERN}",
    f"op.require(x.dtype == 'float')  # Did you mean 'float32'\n        {PATTERN}",
    f"op.require(True)  # takes a test\n        {PATTERN}",
    f"op.requires(x.rank == 2)  # Did you mean 'require'\n        {PATTERN}",
    f"op.require(len(x.shape) == 2)  # `.length`\n        {PATTERN}",
]
IN_REPLACEMENT = [
    "return op.Add(x, y)  # 'y' has no value",
    "return op.either(x, op.Neg(x))  # op.choose",
    "return op.Elu(x, alpha=x)  # Pass its `.value`",
    "return op.Reshape(x, op.Neg(x).shape)  # Only the matched tensors",
    f"op.require(alpha > 0)  # belong in the pattern\n        {REPLACEMENT}",
]
WHOLE = TEMPLATE.format(pattern=PATTERN, replacement=REPLACEMENT)
SOURCES = [
    *(TEMPLATE.format(pattern=line, replacement=REPLACEMENT) for line in IN_PATTERN),
    *(TEMPLATE.format(pattern=PATTERN, replacement=line) for line in IN_REPLACEMENT),
    WHOLE.replace("replacement(op, x, y, alpha):", "replacement(op, z):  # no parameter 'z'"),
    WHOLE.replace("alpha):\n        return op.Abs(x)", "alpha):  # returns nothing\n        op.Abs(x)"),
    WHOLE.replace(
        "alpha):\n        return op.Abs(x)", "alpha):  # replacement returns 2\n        return x, x"
    ),
    WHOLE.replace("alpha):\n        " + PATTERN, "alpha):  # must return outputs\n        return x"),
    WHOLE.replace("pattern(op, x, y, alpha):", "pattern(op, x=TensorSpec('flaot32')):  # no dtype"),
    WHOLE.replace("@pattern_pass", "@pattern_pass  # a pair").replace("pattern, replacement", "pattern"),
    WHOLE.replace("@pattern_pass", "@pattern_pass('name')  # without arguments"),
    WHOLE + "raise SystemExit(0)  # SystemExit",
]


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: re.search("# (.*)", source)[1])
def test_a_mistake_is_reported_at_its_line(tmp_path, source):
    (path := tmp_path / "mine.py").write_text(source)
    mark = re.search("# (.*)", source)
    with pytest.raises(OnnxLspError) as raised:
        load_pass_file(path)
    line = source.count("\n", 0, mark.start()) + 1
    assert f"mine.py:{line}: " in str(raised.value) and mark[1] in str(raised.value)
