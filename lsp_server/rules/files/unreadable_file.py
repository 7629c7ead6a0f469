"""A file cannot be opened.

It is a link that leads nowhere, a pipe or a device, or its permissions forbid reading it. The message names
the cause. To leave such a file alone, add it to the `exclude` setting.
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.rule import Rule

RULE = Rule(RulePage("unreadable-file", Severity.ERROR, __doc__))
