"""A tensor's external data is named by an absolute path, or by one that leaves the model's folder.

A model could read any file of the machine that way, so onnx and onnxruntime refuse it, and onnx-lsp never
opens such a file. Move the data beside the model and name it by a relative path.

```onnx
net (float[4] x) => (float[4] y)
<float[4] bias = ["location": "../weights.bin"]>  # error: unsafe-external-path
{
  y = Add (x, bias)
}
```

A side file that is a symbolic link out of the folder gets a warning: recent releases of onnxruntime refuse
it, unless the model is a link into the same folder, as in the cache of a model hub.
"""

from collections.abc import Iterator
from pathlib import Path

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.files import stamp_of
from lsp_server.base.wording import listed, quote
from lsp_server.base.work import checkpoint
from lsp_server.rules.context import Context
from lsp_server.rules.data.side_files import by_side_file
from lsp_server.rules.rule import Offence, Rule
from lsp_server.rules.stored import worst_severity


def check(context: Context) -> Iterator[Offence]:
    model_path = context.model.path
    for location, entries in by_side_file(context.maybe_damaged).items():
        checkpoint()
        tensors = [stored for stored, _ in entries]
        names = listed([quote(stored.name) for stored in tensors], 3)
        message = f"The data of {names} is named by {quote(location)}"
        if not entries[0][1].is_confined:
            message += ", but runtimes read only a relative path that stays inside the model's folder"
            yield Offence(message, tensors[0].site, location, severity=worst_severity(tensors))
        elif model_path and _links_away(model_path.parent / location, model_path):
            message += f", a link out of the model's folder, which {context.target.name} does not follow"
            yield Offence(message, tensors[0].site, location, severity=Severity.WARNING)


def _links_away(side_file: Path, model_path: Path) -> bool:
    """A model hub's cache, where the model and its side files are all links into one folder, is fine."""
    if stamp_of(side_file) is None:
        return False
    target = side_file.resolve()
    return not any(map(target.is_relative_to, (model_path.parent.resolve(), model_path.resolve().parent)))


RULE = Rule(RulePage("unsafe-external-path", Severity.ERROR, __doc__), check)
