"""An input takes a fixed number of tokens, but their number depends on the text.

Padding alone is not enough: a tokenizer that is not told to truncate leaves a long text as long as it is.
Code that compares the length with anything is taken to look after it. With this `tokenizer.json`:

```onnx
net (int64[1, 4] ids) => (int64[1, 4] y) { y = Identity (ids) }
```

```json
{"version": "1.0", "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0}}}
```

```python
from tokenizers import Tokenizer

ids = Tokenizer.from_file("tokenizer.json").encode(sys.argv[0]).ids
onnxruntime.InferenceSession("net.onnx").run(None, {"ids": [ids]})  # warning: text-length-varies
```
"""

from collections.abc import Iterator

from lsp_server.base.diagnostics import RulePage, Severity
from lsp_server.base.wording import listed, plural, quote
from lsp_server.callers.array_types import Length, Symbol
from lsp_server.callers.call_sites import SessionRun
from lsp_server.callers.rules.rule import Offence, Rule
from lsp_server.callers.trace import Trace


def check(trace: Trace) -> Iterator[Offence]:
    for run in trace.of_kind(SessionRun):
        misfits: dict[tuple[Length, int], list[str]] = {}
        for name, array in run.arrays.items():
            dims, sizes = run.link.interface.accepted[name].dims or (), array.sizes or ()
            for dim, size in zip(dims, sizes, strict=True) if len(dims) == len(sizes) else ():
                if isinstance(dim, int) and isinstance(size, Symbol) and _varies(size.length):
                    misfits.setdefault((size.length, dim), []).append(name)
        for (length, dim), names in misfits.items():
            inputs = (
                f"Input {quote(names[0])} takes"
                if len(names) == 1
                else f"Inputs {listed([*map(quote, names)])} take"
            )
            cause = "the tokenizer does not pad the text to that length"
            if length.padded_to:
                cause = f"the tokenizer pads to {length.padded_to} and does not truncate a longer text"
            location = (
                run.entries.by_name[names[0]].value.location if names[0] in run.entries.by_name else None
            )
            yield Offence(
                f"{inputs} exactly {plural(dim, 'token')}, but {cause}",
                location or run.location,
                names[0],
                run,
            )


def _varies(length: Length) -> bool:
    return (length.follows_text or length.padded_to is not None) and not length.is_tested


RULE = Rule(RulePage("text-length-varies", Severity.WARNING, __doc__), check)
