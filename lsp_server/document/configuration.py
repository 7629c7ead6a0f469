"""The settings that apply to a folder, and the rules that they may name."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import starmap
from pathlib import Path

from lsp_server.base.configuration import Configuration, load_configuration
from lsp_server.base.diagnostics import Diagnostic, RulePage, Severity
from lsp_server.base.environment_files import Excesses, Stamps, read_environment
from lsp_server.base.filtering import filter_diagnostics
from lsp_server.base.text import Location
from lsp_server.base.wording import quote
from lsp_server.document.manual import rule_names


def all_rule_pages() -> dict[str, RulePage]:
    from lsp_server import rules
    from lsp_server.callers import rules as caller_rules

    return {page.name: page for page in sorted([*rules.rule_pages(), *caller_rules.rule_pages()])}


def configuration_for(
    folder: Path, editor: Mapping[str, object] | None = None, stamps: Stamps | None = None
) -> Configuration:
    """`stamps` gains the files that the environment was read from."""
    # Container images are often stripped of Markdown files.
    configuration = load_configuration(folder, rule_names() or frozenset(all_rule_pages()), editor)
    return with_environment_of(folder, configuration, {} if stamps is None else stamps)


def with_environment_of(folder: Path, configuration: Configuration, stamps: Stamps) -> Configuration:
    excesses: Excesses = {}
    settings = replace(configuration.settings, environment=read_environment(folder, stamps, excesses))
    unread = filter_diagnostics(starmap(_past_limit, excesses.items()), settings)
    return configuration._replace(settings=settings, diagnostics=(*configuration.diagnostics, *unread))


def _past_limit(path: Path, excess: str) -> Diagnostic:
    message = f"{quote(path.name)} {excess}, so versions that it gives for onnxruntime or NumPy may be missed"
    return Diagnostic("limit-exceeded", Severity.INFO, message, Location.of_file(path), path.name)
