"""A file, or a tensor in it, is past one of onnx-lsp's limits and was not checked.

The limits, such as a million nodes in a model or 64 axes in a tensor, lie far above real models. They keep a
damaged file from using up time and memory. The message names the limit. The size of the weights has none.
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.model import limits
from lsp_server.rules.context import Context
from lsp_server.rules.rule import Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    for stored in context.maybe_damaged:
        if (rank := len(stored.shape)) > limits.RANK.most:
            message = f"{stored.label} has {rank:,} axes, and onnx-lsp's limit is {limits.RANK.most}"
            yield Offence(f"{message}, so its data is not checked", stored.site, stored.name)


RULE = Rule(RulePage("limit-exceeded", Severity.WARNING, __doc__), check)
