"""A tensor's external data is named by an absolute path, or by one that leaves the model's folder.

A model could read any file of the machine that way, so onnx and onnxruntime refuse it, and onnx-lsp never opens
such a file. Move the data beside the model and name it by a relative path.

```onnx
net (float[4] x) => (float[4] y)
<float[4] bias = ["location": "../weights.bin"]>  # error: unsafe-external-path
{
  y = Add (x, bias)
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.rules.data.side_files import by_side_file
from lsp_server.rules.rule import Context, Offence, Rule
from lsp_server.rules.stored import worst_severity


def check(context: Context) -> Iterator[Offence]:
    for location, entries in by_side_file(context.stored).items():
        if entries[0][1].is_confined:
            continue
        tensors = [stored for stored, _ in entries]
        names = listed([quote(stored.name) for stored in tensors], 3)
        message = f"The data of {names} is named by {quote(location)}, but runtimes read only a relative path"
        message += " that stays inside the model's folder"
        yield Offence(message, tensors[0].site, location, severity=worst_severity(tensors))


RULE = Rule(RulePage("unsafe-external-path", Severity.ERROR, __doc__), check)
