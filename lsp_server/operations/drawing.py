"""Draws a document, with the faults that the user's settings leave."""

from dataclasses import replace

import pydot

from lsp_server.base.filtering import is_ignored
from lsp_server.document.model_document import ModelDocument
from lsp_server.draw import Drawer, options_from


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
    return drawer_of(document).draw(options_from(options)).dot
