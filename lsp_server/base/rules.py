"""What a rule is, be it about a model or about the code that calls one.

A rule is one module, named for the offence, that defines `RULE`. The module's docstring is the rule's page
in the manual, and the examples in it run as tests.
"""

import importlib
import pkgutil
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from lsp_server.base.diagnostics import RulePage

_Check = TypeVar("_Check")
_Fixer = TypeVar("_Fixer")


class Rule(NamedTuple, Generic[_Check, _Fixer]):
    page: RulePage
    check: _Check | None = None
    """None for a rule that only scans, or that the reader, the parser or the shape engine reports itself."""
    scan: _Check | None = None
    """A check that streams the weights, and so runs after the first diagnostics are out."""
    fixer: _Fixer | None = None
    """How a model is mended. A rule about calling code proposes its remedies with each offence instead."""


@cache
def rules_in(package: str) -> tuple[Rule[Any, Any], ...]:
    """The rules of a package, by name. Its other modules are their helpers."""
    entries = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    modules = (importlib.import_module(entry.name) for entry in entries)
    return tuple(module.RULE for module in modules if hasattr(module, "RULE"))
