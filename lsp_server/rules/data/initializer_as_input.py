"""Initializers are also listed as inputs of the model.

That makes them defaults which a caller may override, so onnxruntime cannot treat them as constants: it skips
constant folding and fusions, and logs a warning for each. Old exporters and
`keep_initializers_as_inputs=True` do this. All of them are reported together. Below IR version 4 the listing
is required, and not reported.

```onnx
net (
  float[2] x,
  float[2] bias = {1, 2}  # warning: initializer-as-input
) => (float[2] y)
{
  y = Add (x, bias)
}
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.model.sites import MAIN, Note, Part, Site
from lsp_server.rules.context import Context
from lsp_server.rules.rule import MOST_NOTES, Offence, Rule


def check(context: Context) -> Iterator[Offence]:
    listed_twice = [
        (Site((MAIN,), Part.INPUT, index), value.name)
        for index, value in enumerate(context.model.main.inputs)
        if value.initializer is not None
    ]
    if not listed_twice or context.model.proto.ir_version < 4:
        return
    (site, name), *others = listed_twice
    names = listed([quote(name) for _, name in listed_twice], 4)
    message = (
        f"Initializers {names} are also inputs, so a runtime cannot treat them as constants"
        if others
        else f"Initializer {names} is also an input, so a runtime cannot treat it as a constant"
    )
    notes = tuple(Note(site, f"{quote(name)} is an input too") for site, name in others[:MOST_NOTES])
    yield Offence(message, site, name, notes)


RULE = Rule(RulePage("initializer-as-input", Severity.WARNING, __doc__), check)
