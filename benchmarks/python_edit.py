"""How long an edit to a Python or TypeScript file of 2,000 lines takes to give diagnostics."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.markdown import table
from lsp_server.base.settings import Settings
from lsp_server.base.text import Text
from lsp_server.document.model_document import open_document
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.source_checking import check_source

_RUNS = 15
_LINES = 2000
_IMPORTS = "import numpy as np\nimport onnxruntime as ort\n"
_ENCODER = '''

class Encoder{i}:
    """Turns sentences into vectors."""

    def __init__(self, tokenizer, path="minilm.onnx", length=128):
        self.tokenizer = tokenizer
        self.length = length
        self.session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
        self.names = [output.name for output in self.session.get_outputs()]

    def tokenize(self, sentences):
        rows = []
        for sentence in sentences:
            tokens = self.tokenizer.encode(sentence).ids[: self.length]
            rows.append(tokens + [0] * (self.length - len(tokens)))
        return np.array(rows, dtype=np.int64)

    def encode(self, sentences, normalize=True):
        ids = self.tokenize(sentences)
        mask = (ids > 0).astype(np.int64)
        feed = {{
            "input_ids": ids,
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(ids),
        }}
        hidden = self.session.run(self.names, feed)[0]
        pooled = (hidden * mask[:, :, None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)
        if normalize:
            pooled = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
        return pooled
'''
_REPORT = '''

def report{i}(records, limit=10):
    """Groups records by their label, and prints the best of each."""
    groups = {{}}
    for record in records:
        if record.score is None or record.score < 0.1:
            continue
        groups.setdefault(record.label, []).append(record)
    for label, members in sorted(groups.items()):
        best = sorted(members, key=lambda member: -member.score)[:limit]
        print(f"{{label}}: {{len(members)}} records, {{sum(m.score for m in best) / len(best):.3f}}")
    return groups
'''
_TS_IMPORTS = 'import * as ort from "onnxruntime-web";\n'
_TS_ENCODER = """

export class Encoder{i} {{
  private session?: ort.InferenceSession;

  constructor(private tokenizer: Tokenizer, private length=128) {{}}

  async load() {{
    this.session = await ort.InferenceSession.create("minilm.onnx");
  }}

  async encode(sentence: string) {{
    const ids = this.tokenizer.encode(sentence).slice(0, this.length);
    const dims = [1, ids.length];
    const results = await this.session!.run({{
      input_ids: new ort.Tensor("int64", ids, dims),
      attention_mask: new ort.Tensor("int64", ids.map(() => 1), dims),
      token_type_ids: new ort.Tensor("int64", ids.map(() => 0), dims),
    }});
    return results[this.session!.outputNames[0]].data;
  }}
}}
"""
_TS_REPORT = """

export function report{i}(records: Scored[], limit = 10) {{
  const groups: Record<string, Scored[]> = {{}};
  for (const record of records) {{
    if (record.score === null || record.score < 0.1) continue;
    (groups[record.label] ??= []).push(record);
  }}
  for (const [label, members] of Object.entries(groups)) {{
    const best = members.sort((a, b) => b.score - a.score).slice(0, limit);
    console.log(`${{label}}: ${{members.length}} records, ${{best[0].score}}`);
  }}
  return groups;
}}
"""


class _Language(NamedTuple):
    name: str
    file: str
    blocks: tuple[str, str, str]
    """The imports, an encoder and a report."""
    wrong_dtype: tuple[str, str]
    half_typed: tuple[str, str]


_PYTHON = _Language(
    "Python",
    "app.py",
    (_IMPORTS, _ENCODER, _REPORT),
    ("(ids > 0).astype(np.int64)", "ids > 0"),
    ('"attention_mask": mask,', '"attention_mask": np.ones('),
)
_TYPESCRIPT = _Language(
    "TypeScript",
    "app.ts",
    (_TS_IMPORTS, _TS_ENCODER, _TS_REPORT),
    ('"int64", ids,', '"int32", ids,'),
    ("ids, dims),", "ids,"),
)


def source(reports_per_encoder: int, language: _Language = _PYTHON) -> str:
    imports, encoder, report = language.blocks
    blocks = [imports]
    while sum(block.count("\n") for block in blocks) < _LINES:
        is_encoder = (len(blocks) - 1) % (reports_per_encoder + 1) == 0
        blocks.append((encoder if is_encoder else report).format(i=len(blocks)))
    return "".join(blocks)


def run(models: Path) -> str:
    folder = models.absolute()
    model = open_document(folder / "minilm.onnx", Settings())

    def diagnose(file: str, content: str) -> int:
        host = RecordingHost(folder, lambda _: None, lambda _: model, lambda: [model.path])
        return len(check_source(Text(folder / file, content), host, Settings()).diagnostics)

    rows = []
    kinds = (("an application", 12), ("nothing but model code", 0))
    for language, (kind, reports) in product((_PYTHON, _TYPESCRIPT), kinds):
        content = source(reports, language)
        edits = (
            (content, 0),
            (content.replace(*language.wrong_dtype, 1), 1),
            (content.replace(*language.half_typed, 1), 0),
        )
        times = [f"{_median_ms(partial(diagnose, language.file), *edit):.0f}" for edit in edits]
        rows.append([f"{language.name}, {kind}", str(content.count(".run(")), *times])
    return (
        "### Editing code\n\n"
        f"CPU milliseconds from an edit in {_LINES:,} lines to the diagnostics: the median of {_RUNS} runs, "
        "with minilm in memory. Each run changes the text and interprets the whole file again. The protocol "
        "and the pause while typing are not counted.\n\n"
        + table(["File", "Sessions", "A valid edit", "A wrong dtype", "A half-typed line"], rows)
    )


def _median_ms(diagnose: Callable[[str], int], content: str, expected: int) -> float:
    times = []
    for run_number in range(_RUNS):
        edited = content.replace("length=128", f"length={100 + run_number}", 1)
        start = time.process_time()
        count = diagnose(edited)
        times.append(time.process_time() - start)
        assert count == expected, f"{count} diagnostics, not {expected}"
    return statistics.median(times) * 1000
