"""A model in ONNX's text syntax cannot be parsed.

The parser recovers and reports every syntax error of the file. The other rules wait until the text parses,
since a skipped line would show up as undefined and unused tensors.

```onnx
net (float[4] x) => (float[4] y)
{
  y = Add (x x)  # error: syntax-error
}
```
"""

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.rules.rule import Rule

RULE = Rule(RulePage("syntax-error", Severity.ERROR, __doc__))
