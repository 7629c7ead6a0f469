"""The settings that apply to a folder, and the rules that they may name."""

from collections.abc import Mapping
from pathlib import Path

from lsp_server import rules
from lsp_server.base.configuration import Configuration, load_configuration
from lsp_server.base.diagnostics import RulePage
from lsp_server.callers import rules as caller_rules


def all_rule_pages() -> dict[str, RulePage]:
    return {page.name: page for page in sorted([*rules.rule_pages(), *caller_rules.rule_pages()])}


def configuration_for(folder: Path, editor: Mapping[str, object] | None = None) -> Configuration:
    return load_configuration(folder, frozenset(all_rule_pages()), editor)
