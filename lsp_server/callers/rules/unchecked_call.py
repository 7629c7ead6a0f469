"""A call of a model could not be checked.

The message gives the reason and the cure. Most often the path of the model is known only when the code runs,
and a `model=` comment then names a file to check against. The editor shows this as a hint in open files.
`check` counts such calls, and lists them with `--strict`, or when the settings make this rule a warning or an
error. The same goes for a call that is checked only in part because of a limit of onnx-lsp's.

```onnx
net (float[batch, 3] pixels) => (float[batch, 3] scores) { scores = Softmax (pixels) }
```

```python
session = onnxruntime.InferenceSession(sys.argv[1])
session.run(None, dict(np.load(sys.argv[2])))  # hint: unchecked-call
```
"""

from collections.abc import Iterable

from lsp_server.base.diagnostics import Diagnostic, RulePage, Severity
from lsp_server.base.text import Text
from lsp_server.callers.coverage import UNCHECKED_CALL, Depth, ModelCall
from lsp_server.callers.rules.rule import Rule


def unchecked(calls: Iterable[ModelCall], severity: Severity) -> list[Diagnostic]:
    """These are made on request, since another file's analysis may yet check a call."""
    verdicts = {Depth.UNCHECKED: "not checked", Depth.PARTIAL: "checked only in part"}
    return [
        Diagnostic(UNCHECKED_CALL, severity, f"This call is {verdicts[call.depth]}: {gap}", call.location)
        for call in calls
        if (gap := call.gap) and (call.depth is Depth.UNCHECKED or gap.is_limit) and not call.is_silenced
    ]


def hints(calls: Iterable[ModelCall], text: Text) -> list[Diagnostic]:
    return unchecked((call for call in calls if call.location.text is text), RULE.page.severity)


RULE: Rule = Rule(RulePage(UNCHECKED_CALL, Severity.HINT, __doc__))
