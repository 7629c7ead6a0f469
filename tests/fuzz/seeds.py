"""The inputs that fuzzing starts from, gathered from the other tests and the rules' examples."""

import ast
import re
from functools import cache
from pathlib import Path

from onnx import TensorProto, helper

from lsp_server import rules
from lsp_server.callers import rules as caller_rules
from lsp_server.syntax.parser import parse
from tests.callers.projects import IMPORTS, read_cases
from tests.support.models import proto_of, with_header
from tests.support.operator_cases import operator_cases

_TESTS = Path(__file__).parent.parent
_MOST_BYTES = 8192
_DOMAINS = '"" : 18, "com.microsoft" : 1, "ai.onnx.ml" : 3, "local" : 1'


@cache
def model_texts():
    texts = [block for page in rules.rule_pages() for block in _blocks(page.text, "onnx")]
    for path in sorted(_TESTS.rglob("*.py")):
        texts += [text for text in strings_in(path) if re.search(r"\)\s*=>\s*\(.*}", text, re.S)]
    texts = [with_header(text).replace('"" : 18]', f"{_DOMAINS}]", 1) for text in dict.fromkeys(texts)]
    return [text.encode(errors="replace") for text in texts if len(text) < _MOST_BYTES]


@cache
def binary_models():
    parsed = (parse(text.decode()) for text in model_texts())
    protos = [each.proto for each in parsed if not each.faults]
    return [_with_stored_weights(), *(proto.SerializeToString() for proto in protos)]


@cache
def models_of_every_operator():
    by_operator = {}
    for case in operator_cases():
        if len(nodes := case.model.graph.node) == 1:
            by_operator.setdefault(
                (nodes[0].op_type, *(each.name for each in nodes[0].attribute)), case.model
            )
    serialized = (model.SerializeToString() for model in by_operator.values())
    return binary_models() + [data for data in serialized if len(data) < _MOST_BYTES]


@cache
def scripts():
    cases = [files for path in sorted(_TESTS.glob("callers/cases/*.md")) for _, files in read_cases(path)]
    codes = [code for files in cases for name, code in files.items() if name.endswith(".py")]
    codes += [block for page in caller_rules.rule_pages() for block in _blocks(page.text, "python")]
    return [f"{IMPORTS}\n{code}".encode() for code in codes]


def strings_in(path):
    nodes = ast.walk(ast.parse(path.read_bytes()))
    return [node.value for node in nodes if type(node) is ast.Constant and isinstance(node.value, str)]


def _blocks(markdown, language):
    return re.findall(f"```{language}\n(.*?)```", markdown, re.DOTALL)


def _with_stored_weights():
    """A model with payloads that are large enough for the reader to leave them on disk."""
    proto = proto_of(
        "net (float[300] x) => (float[300] y) { a = Add (x, raw)  b = Mul (a, c)  y = Add (b, p) }"
    )
    packed = helper.make_tensor("p", TensorProto.FLOAT, [300], range(300))
    raw = helper.make_tensor("raw", TensorProto.FLOAT, [300], bytes(1200), raw=True)
    varints = helper.make_tensor("half", TensorProto.FLOAT16, [600], range(600))
    proto.graph.initializer.extend([packed, raw, varints])
    proto.graph.node.insert(0, helper.make_node("Constant", [], ["c"], value=packed))
    return proto.SerializeToString()
