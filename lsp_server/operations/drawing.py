"""Draws a document, with the faults that the user's settings leave."""

from dataclasses import replace

import pydot

from lsp_server.base.filtering import is_ignored
from lsp_server.document.model_document import ModelDocument
from lsp_server.draw import Drawer, options_from
from lsp_server.operations.measuring import measure_of


def drawer_of(document: ModelDocument) -> Drawer:
    """Text with syntax errors is drawn as far as it could be read."""
    settings = document.settings
    # The document's diagnostics are filtered already, but placing them means printing the whole model.
    findings = [
        replace(finding, severity=settings.rules.get(finding.rule) or finding.severity)
        for finding in document.findings
        if not is_ignored(finding.rule, document.path, finding.subject, settings)
    ]
    return Drawer(document.model or document.require_model(), document.inference, findings)


def draw(document: ModelDocument, **options: object) -> pydot.Dot:
    """One view of the model. The options are the fields of `DrawOptions`."""
    chosen = options_from(options)
    return drawer_of(document).draw(chosen, measure_of(document, chosen.colour)).dot
