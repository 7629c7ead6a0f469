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
from typing import TYPE_CHECKING

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, quote
from lsp_server.model.interface import FIRST_IR_WITH_PLAIN_INITIALIZERS
from lsp_server.model.sites import MAIN, Note, Part, Site
from lsp_server.rules.context import Context
from lsp_server.rules.fixer import Fixer, Repair, RepairContext, Stage
from lsp_server.rules.rule import MOST_NOTES, Offence, Rule

if TYPE_CHECKING:
    from lsp_server.rewrite.editor import Editor


def check(context: Context) -> Iterator[Offence]:
    listed_twice = [
        (Site((MAIN,), Part.INPUT, index), value.name)
        for index, value in enumerate(context.model.main.inputs)
        if value.initializer is not None
    ]
    if not listed_twice or context.model.proto.ir_version < FIRST_IR_WITH_PLAIN_INITIALIZERS:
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


def fix(context: RepairContext, site: Site) -> Repair:
    """It is unsafe, since a caller may feed the input in order to override the stored values."""
    values = [value for value in context.model.main.inputs if value.initializer is not None]

    def record(editor: "Editor") -> None:
        for value in values:
            editor.remove_input(value)

    names = listed([quote(value.name) for value in values], 3)
    return Repair(f"Drop {names} from the inputs", False, record)


_FIXER = Fixer(fix, Stage.MENDING, "Drop all initializers from the inputs")
RULE = Rule(RulePage("initializer-as-input", Severity.WARNING, __doc__), check, fixer=_FIXER)
