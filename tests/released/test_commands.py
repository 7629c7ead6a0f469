import io
import itertools
import subprocess
from contextlib import redirect_stdout

import pytest

from lsp_server.cli.main import main
from tests.support.terminal import run

pytestmark = pytest.mark.usefixtures("project")

# Each command succeeds with each of its comma-separated sets of flags. `a|b` tries both words.
FLAGS = {
    "check net.onnx": """baked.onnx, --format text|json|github, --dim batch=1, --no-weights,
        --target onnxruntime|none, --fix, --unsafe-fixes""",
    "shapes net.onnx": "baked.onnx, --format text|json, --dim batch=1",
    "tensor net.onnx bias": """weight, --format text|json, --dim batch=1, --no-statistics,
        --profile default|short|full, --precision|--threshold|--edgeitems|--linewidth 2,
        --sci-mode|--no-sci-mode""",
    "show": "net.onnx",
    "convert net.onnx": """--output out.onnx, -o out.onnx|out.onnxtxt|out.onnxtext|out.json|out.onnxjson,
        -o out.textproto|out.txtpb|out.prototxt|out.pbtxt""",
    "graph net.onnx": """-o|--output out.dot, --dim batch=1, --detail compact|detailed,
        --theme light|dark|high-contrast|high-contrast-light, --direction down|right,
        --weights|--no-weights, --constants|--no-constants, --shape-arithmetic|--no-shape-arithmetic,
        --argument-names|--no-argument-names, --edge-shapes|--no-edge-shapes, --open|--close body,
        --graph=, --all-graphs -o out.dot, --list, --around clamp --steps 1,
        --from|--downstream|--to|--upstream shifted""",
    "diff net.onnx": """net.onnx --fail-on-breaking, baked.onnx --all,
        baked.onnx --format text|json|markdown""",
    "rewrite net.onnx": """-o|--output out.onnx --opset 19,
        -o out.onnx --pass remove-unused|gemm-to-matmul|lower|fuse""",
    "rewrite net.onnx -o out.onnx --pass fuse": """--pass lower, --verify --dim batch=1, --explain,
        --keep|--only Add, --keep Add --keep Relu, --first-node|--last-node clamp""",
    "extract net.onnx": """-o|--output out.onnx --from projected --list,
        -o out.onnx --to projected --to shifted""",
    "rule": "dead-node, --format text|json",
}
STATUSES = {
    "--version": 0,
    "check baked.onnx": 0,
    "diff net.onnx infinite.onnx": 0,
    "check": 1,
    "check broken.onnx": 1,
    "diff net.onnx infinite.onnx --fail-on-breaking": 1,
    "tensor net.onnx nothing": 1,
    "extract net.onnx -o out.onnx --from y --to projected": 1,
    "check --no-such-flag": 2,
    "check nothing.onnx": 2,
    "shapes net.onnx --dim nothing=1": 2,
    "rewrite net.onnx -o out.onnx --pass no-such-pass": 2,
    "rule no-such-rule": 2,
}
RULES = """
    attribute-type baked-size custom-operator dead-node declared-output-mismatch dtype-mismatch
    duplicate-function duplicate-node-name duplicate-tensor-name feed-not-a-mapping float16-overflow
    function-call-mismatch function-opset-mismatch graph-cycle initializer-as-input input-not-an-array
    inputs-disagree internal-error invalid-attribute-value invalid-header invalid-scale invalid-setting
    invalid-tensor invalid-zero-point limit-exceeded missing-attribute missing-external-data missing-input
    missing-kernel missing-model missing-opset-import missing-type model-has-errors model-too-large
    non-finite-weight not-a-model outer-value-returned output-names-not-a-list quantization-mismatch
    recursive-function result-list-as-array shadowed-tensor shape-mismatch stale-value-info subgraph-signature
    symbolic-dim-as-number syntax-error undefined-attribute-reference undefined-function undefined-input
    undefined-output unknown-attribute unknown-input unknown-operator unknown-output unreadable-file
    unsafe-external-path unsorted-nodes unsupported-attribute unsupported-ir-version unsupported-opset
    unused-function unused-initializer unused-input wrong-arity wrong-data-size wrong-input-dtype
    wrong-input-shape wrong-output-count
"""


def spellings(flags):
    for flag_set in flags.split(","):
        yield from itertools.product(*(word.split("|") for word in flag_set.split()))


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_and_choice_is_accepted(command):
    results = {" ".join(words): run(*command.split(), *words) for words in spellings(FLAGS[command])}
    assert {flags: result.stderr for flags, result in results.items() if result.status != 0} == {}


def test_diff_takes_a_git_revision():
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    for step in ("init -q", "add net.onnx", "commit -q -m Add"):
        subprocess.run(["git", *identity, *step.split()], check=True)
    result = run("diff", "net.onnx", "--git", "HEAD")
    assert result.status == 0, result.stderr


@pytest.mark.parametrize(("command", "status"), STATUSES.items())
def test_exit_status(command, status):
    assert run(*command.split()).status == status


def test_exit_status_when_interrupted():
    class Interrupted(io.StringIO):
        def write(self, text):
            raise KeyboardInterrupt

    with redirect_stdout(Interrupted()):
        assert main(["rule"]) == 130


def test_every_rule_keeps_its_name():
    names = {rule["name"] for rule in run("rule", "--format", "json").json["rules"]}
    assert sorted(set(RULES.split()) - names) == []
