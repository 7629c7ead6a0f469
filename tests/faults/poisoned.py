"""Models in which the text that a stranger could choose tries to be more than text."""

import re

from onnx import ModelProto

from lsp_server import rules
from tests.fuzz.model_mutation import messages_in
from tests.support.models import proto_of
from tests.support.whole_grammar import WHOLE_GRAMMAR

# Each is short, since long names are shown with their middle cut out.
MARKUP = [
    "`[evil](command:evil)`",
    "<evil>**evil**![evil](x)",
    "|\n\n```\n# evil\n\n<evil>",
    '\\">]<evil/>&lt;\\',
    "http://evil.test $(evil)",
]
TERMINAL_CODES = ["\x1b[2J\x9b\x07\r\u202e\nevil\n", "::error::evil ##[error]evil ##vso[evil]"]

_SHOWCASE = """
net (float[batch, 2] x, bool flag, float[2] spare) => (float[batch, 2] y, string[1] words, float[2] far)
<float[2] bias = {1, 2}, string[1] words = {"word"}, float[2] far = ["location": "far.bin"],
 float scale = {0}>
{
  ["/stem/block/Add"] h = Add (x, bias)
  ["/stem/block/Quantize"] q = QuantizeLinear (h, scale)
  ["/stem/Dequantize"] d = DequantizeLinear (q, scale)
  ["/stem/Pad"] p = Gelu <approximate = "tanh"> (d)
  ["/head/Own"] o = org.example.Own <text = "text", texts = ["text"]> (p)
  ["/head/If"] y = If (flag) <
    then_branch = yes () => (float[batch, 2] a) { a = Softplus (o) },
    else_branch = no () => (float[batch, 2] b) { b = Gemm (o, o) }
  >
}
"""
# These say what a node means. A model that keeps them gets further in the rules and the passes.
_VOCABULARY = {"NodeProto.op_type", "NodeProto.domain", "AttributeProto.name", "OperatorSetIdProto.domain"}
_VOCABULARY |= {
    "FunctionProto.name",
    "FunctionProto.domain",
    "FunctionProto.attribute",
    "AttributeProto.ref_attr_name",
}


def showcases():
    return [proto_of(_SHOWCASE, opset=20), proto_of(WHOLE_GRAMMAR)]


def rule_examples():
    """A model for each rule that shows one, so that each kind of message is seen."""
    examples = (re.search(r"```onnx\n(.*?)```", page.text, re.DOTALL) for page in rules.rule_pages())
    return [proto_of(example[1]) for example in examples if example and "syntax-error" not in example[1]]


def poisoned(original, poison, with_vocabulary=False):
    """A copy with `poison` before every string, and in doc strings and metadata wherever they can be."""
    proto = ModelProto.FromString(original.SerializeToString())
    for message in list(messages_in(proto)):
        for field, content in message.ListFields():
            name = f"{message.DESCRIPTOR.name}.{field.name}"
            if (
                field.type == field.TYPE_STRING
                and field.name != "key"
                and (with_vocabulary or name not in _VOCABULARY)
            ):
                _prefix(message, field, content, poison)
            elif field.name in ("s", "strings", "string_data"):
                _prefix(message, field, content, poison.encode())
        for name in {"doc_string", "producer_name", "denotation"} & set(message.DESCRIPTOR.fields_by_name):
            setattr(message, name, poison)
        if hasattr(message, "metadata_props"):
            message.metadata_props.add(key=poison, value=poison)
            trace = f'File "{poison}.py", line 1, in {poison}\n    {poison}'
            message.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    return proto


def _prefix(message, field, content, poison):
    if field.is_repeated:
        content[:] = [each and poison + each for each in content]
    elif content:
        setattr(message, field.name, poison + content)
