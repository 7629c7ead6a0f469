"""Parses a project's files of data: the settings that its code reads, and its lock files.

The parsers are the usual ones. What is added keeps a small file from making one of them run for hours.
"""

import io
import itertools
import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

from lsp_server.base.text import decode

Format = Literal["json", "yaml", "toml", "ini", "env"]

_MOST_YAML_VALUES = 100_000
_MOST_INI_LOOKUPS = 10_000
_LONGEST_LINE = 4000
_DEEP_KEY = r"""(?:\.[ \t]*+(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}"""


def _yaml(text: str) -> object:
    import yaml

    counts: dict[yaml.Node, float] = {}

    def count(node: yaml.Node) -> float:
        """Of its values, with each alias written out. One that holds itself has no end."""
        if node not in counts:
            counts[node] = float("inf")
            items = node.value if isinstance(node, yaml.CollectionNode) else ()
            parts = (part for item in items for part in (item if isinstance(item, tuple) else (item,)))
            counts[node] = 1 + sum(map(count, parts))
        return counts[node]

    try:
        root = (loader := yaml.SafeLoader(text)).get_single_node()
        if root is None or count(root) > _MOST_YAML_VALUES:
            return None
        return loader.construct_document(root)
    except yaml.YAMLError:
        return None


def _toml(text: str) -> object:
    import tomllib

    return None if re.search(_DEEP_KEY, text) else tomllib.loads(text)


def _ini(text: str) -> object:
    import configparser

    parser, lookups = configparser.ConfigParser(), itertools.count()

    def lowered(option: str) -> str:
        """The parser calls this for each value that it fetches, and for each reference in one."""
        if next(lookups) > _MOST_INI_LOOKUPS:
            raise ValueError("The references multiply")
        return option.lower()

    parser.optionxform = lowered  # type: ignore[method-assign, assignment]
    try:
        parser.read_string(text)
        return {name: dict(section) for name, section in parser.items()}
    except configparser.Error:
        return None


def _env(text: str) -> object:
    from dotenv.parser import parse_stream

    return {
        each.key: each.value
        for each in parse_stream(io.StringIO(text))
        if each.key and each.value is not None
    }


_PARSERS: dict[Format, tuple[Callable[[str], object], int]] = {
    "json": (json.loads, 1 << 20),
    "yaml": (_yaml, 1 << 15),
    "toml": (_toml, 1 << 16),
    "ini": (_ini, 1 << 14),
    "env": (_env, 1 << 16),
}
"""Each with the most bytes that it reads without a noticeable pause."""


def most_bytes_of(kind: Format) -> int:
    return _PARSERS[kind][1]


@lru_cache(maxsize=16)
def parse_data(data: bytes, kind: Format) -> object:
    """None when the file is broken. The result is shared, and must not be changed."""
    return parse_text(decode(data), kind)


def parse_text(text: str, kind: Format) -> Any:
    """For a file that is read once and not at every key, so that its size matters less."""
    # The time that their patterns take grows with the square of a line's length.
    if kind in ("ini", "env") and max(map(len, text.split("\n"))) > _LONGEST_LINE:
        return None
    try:
        return _PARSERS[kind][0](text)
    # PyYAML's constructors let through whatever a malformed tagged value makes them raise.
    except (ValueError, LookupError, AttributeError, TypeError, ArithmeticError, RecursionError):
        return None
