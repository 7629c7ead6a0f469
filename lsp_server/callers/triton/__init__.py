"""Analysis of the config.pbtxt by which Triton Inference Server serves a model with onnxruntime."""

from lsp_server.base.text import Text
from lsp_server.callers.analysis import SourceAnalysis, past_limit
from lsp_server.callers.host import Host


def analyse_source(text: Text, host: Host) -> SourceAnalysis:
    from lsp_server.callers.triton.checking import check_config
    from lsp_server.callers.triton.textproto import MOST_CHARACTERS

    if len(text.content) > MOST_CHARACTERS:
        return past_limit(text, f"has more than {MOST_CHARACTERS:,} characters")
    return check_config(text, host)
