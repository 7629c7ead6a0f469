"""Analysis of the config.pbtxt by which Triton Inference Server serves a model with onnxruntime."""

from lsp_server.base.text import Text
from lsp_server.callers.analysis import SourceAnalysis
from lsp_server.callers.host import Host


def analyse_source(text: Text, host: Host) -> SourceAnalysis:
    from lsp_server.callers.triton.checking import check_config

    return check_config(text, host)
