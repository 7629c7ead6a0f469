"""The settings that apply to a folder, and the rules that they may name."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from lsp_server.base.configuration import Configuration, load_configuration
from lsp_server.base.diagnostics import RulePage
from lsp_server.base.environment_files import Stamps, read_environment
from lsp_server.document.manual import rule_names


def all_rule_pages() -> dict[str, RulePage]:
    from lsp_server import rules
    from lsp_server.callers import rules as caller_rules

    return {page.name: page for page in sorted([*rules.rule_pages(), *caller_rules.rule_pages()])}


def configuration_for(
    folder: Path, editor: Mapping[str, object] | None = None, stamps: Stamps | None = None
) -> Configuration:
    """`stamps` gains the files that the environment was read from."""
    configuration = load_configuration(folder, rule_names(), editor)
    return with_environment_of(folder, configuration, {} if stamps is None else stamps)


def with_environment_of(folder: Path, configuration: Configuration, stamps: Stamps) -> Configuration:
    settings = replace(configuration.settings, environment=read_environment(folder, stamps))
    return configuration._replace(settings=settings)
