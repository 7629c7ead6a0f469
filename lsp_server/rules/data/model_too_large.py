"""The model's file is over 2 GiB, which is more than protobuf can parse.

Neither onnx nor onnxruntime can load it, although onnx-lsp can. Larger models must keep their weights in a
side file: export or save the model with external data.
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.model.sites import MODEL_SITE
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule

_MOST_BYTES = 2**31 - 1


def check(context: Context) -> Iterator[Offence]:
    model = context.model
    if model.path and model.stamp and model.stamp.size > _MOST_BYTES:
        message = (
            f"The file has {model.stamp.size:,} bytes, but runtimes parse at most {_MOST_BYTES:,} (2 GiB)"
        )
        yield Offence(f"{message}. Save the weights as external data", MODEL_SITE, model.path.name)


RULE = Rule(RulePage("model-too-large", Severity.ERROR, __doc__), check)
