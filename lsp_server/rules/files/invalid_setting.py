"""A key or a value in onnx-lsp's settings is wrong.

The faulty setting is left out and the others still apply. A file that is not valid TOML applies no settings
at all. An entry of `ignore` with a faulty part is left out as a whole, since the rest of it would silence too
much.

```toml
[tool.onnx-lsp]
exlude = ["build/"]  # warning: invalid-setting "Did you mean 'exclude'?"
```
"""

from lsp_server.base.configuration import INVALID_SETTING
from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.rule import Rule

RULE = Rule(RulePage(INVALID_SETTING, Severity.WARNING, __doc__))
