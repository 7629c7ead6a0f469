"""The public Python API: the names in `__all__`. The modules of this package are not public.

Every command imports this package, so each name is loaded only when it is first used.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lsp_server.api.model import Model, open_model
    from lsp_server.api.model_edit import Edit
    from lsp_server.base.diagnostics import Diagnostic, Severity
    from lsp_server.base.errors import OnnxLspError
    from lsp_server.model.graph import Node, Value
    from lsp_server.rewrite.patterns import TensorSpec, pattern_pass

__all__ = [
    "Diagnostic",
    "Edit",
    "Model",
    "Node",
    "OnnxLspError",
    "Severity",
    "TensorSpec",
    "Value",
    "open_model",
    "pattern_pass",
]

_HOMES = {
    "Diagnostic": "base.diagnostics",
    "Edit": "api.model_edit",
    "Model": "api.model",
    "Node": "model.graph",
    "OnnxLspError": "base.errors",
    "Severity": "base.diagnostics",
    "TensorSpec": "rewrite.patterns",
    "Value": "model.graph",
    "open_model": "api.model",
    "pattern_pass": "rewrite.patterns",
}


def __dir__() -> list[str]:
    return list(__all__)


# A type checker that saw this function would accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"lsp_server.{_HOMES[name]}"), name)
