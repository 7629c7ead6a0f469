"""Analyses one Python file or notebook."""

from dataclasses import dataclass

from lsp_server.base.diagnostics import Diagnostic, RulePage
from lsp_server.base.text import Text
from lsp_server.source.host import Host


@dataclass(frozen=True)
class SourceAnalysis:
    diagnostics: tuple[Diagnostic, ...] = ()


def could_use_models(content: str) -> bool:
    """A quick test that spares most files of a workspace the analysis."""
    return "onnx" in content.lower()


def analyse_source(text: Text, host: Host) -> SourceAnalysis:
    return SourceAnalysis()


def rule_pages() -> list[RulePage]:
    return []
