"""What the files of a Hugging Face tokenizer say about the arrays that it makes."""

import json
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lsp_server.callers.array_types import Vocabulary
from lsp_server.callers.host import MOST_BYTES_READ
from lsp_server.callers.trace import Trace

_WITHOUT_TYPES = ("input_ids", "attention_mask")
_WITH_TYPES = ("input_ids", "token_type_ids", "attention_mask")
_KEYS_BY_FAMILY = {
    **dict.fromkeys(("Bert", "Electra"), _WITH_TYPES),
    **dict.fromkeys(("DistilBert", "Roberta", "XLMRoberta", "MPNet", "GPT2", "Qwen2"), _WITHOUT_TYPES),
}
"""The classes on whose keys all versions of transformers agree."""
_NO_LIMIT = 1 << 30
"""A tokenizer without a limit has a huge number in its place."""


class Configuration(NamedTuple):
    keys: tuple[str, ...] | None = None
    longest: int | None = None


class Definition(NamedTuple):
    vocabulary: Vocabulary
    padding: int | bool
    """The length that it pads to, or whether it pads a batch to its longest text."""
    truncation: int | None


def configuration(trace: Trace, folder: Path, class_name: str) -> Configuration:
    """`class_name` is that of the class in the code, which overrules the file unless it is automatic."""
    settings = trace.data(folder / "tokenizer_config.json", "json")
    if not isinstance(settings, dict) or "auto_map" in settings:
        return Configuration()
    keys, longest = settings.get("model_input_names"), settings.get("model_max_length")
    name = str(settings.get("tokenizer_class")) if class_name == "AutoTokenizer" else class_name
    if not isinstance(keys, list):
        keys = _KEYS_BY_FAMILY.get(name.removesuffix("Fast").removesuffix("Tokenizer"))
    is_limited = isinstance(longest, int) and 0 < longest < _NO_LIMIT
    return Configuration(None if keys is None else tuple(map(str, keys)), longest if is_limited else None)


def definition(trace: Trace, path: Path) -> Definition | None:
    """What `tokenizer.json` holds. None when it cannot be read as one."""
    return _definition(path, content) if (content := trace.read(path, MOST_BYTES_READ)) else None


@lru_cache(maxsize=2)
def _definition(path: Path, content: bytes) -> Definition | None:
    """These files run to many megabytes, and every edit of the code asks again."""
    try:
        settings = json.loads(content)
        listed = settings["model"]["vocab"]
        ids = listed if isinstance(listed, dict) else {token: at for at, (token, _) in enumerate(listed)}
        ids |= {added["content"]: added["id"] for added in settings.get("added_tokens") or ()}
        last = max(ids, key=ids.__getitem__)
        padding, truncation = settings.get("padding"), settings.get("truncation")
        is_fixed = padding and isinstance(padding["strategy"], dict) and not padding.get("pad_to_multiple_of")
        return Definition(
            Vocabulary(path, str(last), int(ids[last])),
            int(padding["strategy"]["Fixed"]) if padding and is_fixed else bool(padding),
            int(truncation["max_length"]) if truncation else None,
        )
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        return None
