"""An `onnx-lsp:` comment names a rule that does not exist, or says something that has no meaning.

Such a comment has no effect. The two that have one are `ignore[rule, other-rule]` and `model=PATH`.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession("net.onnx")
session.run(None, sys.argv)  # onnx-lsp: ignore[feed-not-a-maping]  # warning: invalid-comment
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.text import Location
from lsp_server.base.wording import closest, did_you_mean, quote
from lsp_server.callers.pragmas import VERBS
from lsp_server.callers.remedies import renaming
from lsp_server.callers.rules import rule_pages
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    text, rules = trace.text, [page.name for page in rule_pages()]
    for span in trace.pragmas[text].rule_names:
        if (name := text[span]) not in rules:
            location, meant = Location(text, span), closest(name, rules)
            message = f"There is no rule {quote(name)} about code{did_you_mean(name, rules)}"
            yield Offence(message, location, name, remedy=renaming(location, name, meant) if meant else None)
    for span in trace.pragmas[text].verbs:
        # A comment that merely speaks of us may go on with any word.
        if text[span] not in VERBS and closest(text[span], VERBS):
            message = f"{quote(text[span])} has no meaning here{did_you_mean(text[span], VERBS)}"
            yield Offence(message, Location(text, span), text[span])


RULE = Rule(RulePage("invalid-comment", Severity.WARNING, __doc__), check)
