"""onnx-lsp itself failed while it checked a file.

This says nothing about the model. Only the step that the message names was lost, and all other rules ran.
The traceback is in the server's log, or on stderr for the command line; please include it when you report
the bug. If the message names a rule, turning that rule off avoids the failure meanwhile.
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.errors import INTERNAL_ERROR
from lsp_server.rules.rule import Rule

RULE = Rule(RulePage(INTERNAL_ERROR, Severity.WARNING, __doc__))
