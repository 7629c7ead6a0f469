"""The tokenizer has a token whose id lies past the end of a table that the model looks ids up in.

The usual cause is a token that was added to the tokenizer without resizing the model's embeddings, or the
tokenizer of another model. Only texts that hold such a token fail, so this is a warning. The ids are those
of `tokenizer.json`.

```onnx
net (int64[1, seq] ids) => (float[1, seq] y) <float[2] table = {0, 1}> { y = Gather (table, ids) }
```

```json
{"version": "1.0", "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "old": 1, "new": 2}}}
```

```python
from tokenizers import Tokenizer

ids = Tokenizer.from_file("tokenizer.json").encode("new").ids
onnxruntime.InferenceSession("net.onnx").run(None, {"ids": [ids]})  # warning: token-id-out-of-range
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import printable, quote
from lsp_server.callers.call_sites import SessionRun
from lsp_server.callers.proofs import new_failure
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        for port, entry in run.fed():
            vocabulary = entry.value.type.vocabulary
            if vocabulary and (failure := new_failure(run.link, {}, (port.name, vocabulary.id))):
                message = (
                    f"Input {quote(port.name)} may get id {vocabulary.id} ({quote(vocabulary.token)} in "
                    f"{printable(vocabulary.path.name)}), and then {failure.message}"
                )
                yield Offence(message, entry.value.location or run.location, port.name, run)


RULE = Rule(RulePage("token-id-out-of-range", Severity.WARNING, __doc__), check)
