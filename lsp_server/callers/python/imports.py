"""A quick reading of a file, for the many that turn out to have nothing to do with models.

Only the import statements are parsed. Whatever is unsure here errs towards analysing the file.
"""

import ast
import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from lsp_server.callers.evidence import SESSION_NAME
from lsp_server.callers.python.notation import RUN

_LIBRARIES = sys.stdlib_module_names.union(
    ("numpy", "cv2", "PIL", "torch", "torchvision", "onnx", "onnxruntime", "huggingface_hub", "transformers"),
    ("scipy", "pandas", "matplotlib", "sklearn", "tensorflow", "tqdm", "pytest", "requests", "yaml"),
)
_USES_ONNX = re.compile(
    r"onnx(?:\.(?:load|export|utils)|-lsp:\s*model|\s+as\b|\s+import\b(?:\s*\([^)]*?|.*?)(?:load|export|\*))"
)
_OF_SESSIONS = ("onnxruntime", "input_feed", "get_inputs()", "get_outputs()")
_GAP = r"(?>[\s\\]++|#[^\n]*+)*+"
_ARGUMENTS = re.compile(rf"{_GAP}[(,]{_GAP}(?:(None)\b|[^)])")
_PLAIN_RECEIVER = re.compile(r"[\w.]*+(?<=\w)(?![\s\\]*+\.)")
"""Matches backwards."""
_SESSION = re.compile(r"InferenceSession\b(?:(\s*\()|(\s+as\b))?")
_EXPORT = re.compile(r"onnx\.export\(|convert_(?:sklearn|xgboost|lightgbm)\(|to_onnx\(|tf2onnx\.convert")
_GIVES_A_NAME = re.compile(r"(?:=\s*|\bclass\s.*|partial\()[\w.]*$")
_NAMES_A_FILE = re.compile(r"\.onnx(?:te?xt)?[\"']|onnx-lsp:", re.IGNORECASE)
_REVERSED_NAME = re.compile(r"xnno\.(?<!\wxnno\.)(?<!\w\.xnno\.)[\w.+%{}-]{1,200}")
_IMPORT = re.compile(r"import\b[ \t]*(?:\((?>[\w\s,]++|#[^\n]*+)*+\)|[\w \t.,*]*)")
_CONTINUED = re.compile(r"(#[^\n\"']*\\\n)|\\\n")
"""A backslash at the end of a comment joins no lines."""
_MOST_CHARACTERS = 300
"""Of what is read before a word."""
LOADS = "<loads>"
"""Stands among the names that a statement uses, if it loads a model."""
Summary = tuple[tuple[frozenset[str], frozenset[str]], ...]
"""For each statement at the top of a module, the names that it binds and the module's names that it uses."""


class Import(NamedTuple):
    module: str
    """With the dots of a relative import."""
    name: str | None
    """None when it is the module that is bound."""
    bound: str


def loads_models(content: str) -> bool:
    """Whether the code may get hold of a model by itself, for others to use."""
    return "InferenceSession" in content or "readNet" in content or _USES_ONNX.search(content) is not None


def speaks_of_models(content: str) -> bool:
    if loads_models(content) or ("onnx" in content.lower() and _NAMES_A_FILE.search(content)):
        return True
    runs = [*RUN.finditer(content)] if "run" in content else []
    return bool(runs) and (any(word in content for word in _OF_SESSIONS) or _may_run_a_session(content, runs))


def _may_run_a_session(content: str, runs: list[re.Match[str]]) -> bool:
    """Holds for every call that the census would count, so that none goes uncounted."""
    receivers = set()
    for run in runs:
        arguments = _ARGUMENTS.match(content, run.end())
        if "_with_" in run[1] or (arguments and arguments[1]):
            return True
        if arguments:
            plain = _PLAIN_RECEIVER.match(content[max(run.start() - _MOST_CHARACTERS, 0) : run.start()][::-1])
            # Where the receiver is more than a dotted name, we do not know where it starts.
            receivers.add(plain[0][::-1] if plain else content)
    return any(map(SESSION_NAME.search, receivers))


def count_sessions(content: str) -> int:
    """In how many places the code may make one. Under another name, that may be several."""
    count = 0
    for match in _SESSION.finditer(content):
        before = content[max(match.start() - _MOST_CHARACTERS, 0) : match.start()].rpartition("\n")[2]
        if not before.lstrip().startswith("#"):
            count += 1 if match[1] else 2 * bool(match[2] or _GIVES_A_NAME.search(before))
    return count


def exports_a_model(content: str) -> bool:
    return _EXPORT.search(content) is not None


def models_named_in(content: str) -> frozenset[str]:
    """The names of the model files that a text spells, in whole or in part. It need not be code."""
    # Searching backwards starts at the suffix, which is rare, and not at every word.
    names = _REVERSED_NAME.findall(content[::-1]) if ".onnx" in content else ()
    return frozenset(name[::-1] for name in names) - {"torch.onnx", "paddle.onnx"}


def could_use_models(content: str) -> bool:
    """A quick test that spares many files of a workspace the analysis."""
    return any(imports_in(content)) or speaks_of_models(content)


def is_library(name: str) -> bool:
    return name.partition(".")[0] in _LIBRARIES


def imports_in(content: str) -> Iterator[Import]:
    """Those that may be of the workspace's modules, wherever they stand."""
    if "\r" in content:
        content = content.replace("\r\n", "\n").replace("\r", "\n")
    if "\\\n" in content:
        content = _CONTINUED.sub(lambda found: found[1] or " ", content)
    for match in _IMPORT.finditer(content):
        before = content[max(match.start() - _MOST_CHARACTERS, 0) : match.start()].rpartition("\n")[2]
        yield from _parsed(before.rpartition(";")[2].rpartition(":")[2].lstrip("\ufeff \t\f") + match[0])


@lru_cache(maxsize=8192)
def _parsed(statement: str) -> tuple[Import, ...]:
    try:
        node = ast.parse(statement).body[0] if statement.startswith(("from", "import")) else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()
    found = []
    if isinstance(node, ast.Import):
        found = [Import(each.name, None, each.asname or each.name.partition(".")[0]) for each in node.names]
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        found = [Import(module, each.name, each.asname or each.name) for each in node.names]
    return tuple(each for each in found if not is_library(each.module))
