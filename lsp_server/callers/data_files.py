"""Parses the small files of settings that calling code reads."""

import configparser
import io
import json
import tomllib
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

from lsp_server.base.text import decode

Format = Literal["json", "yaml", "toml", "ini", "env"]


def _yaml(text: str) -> object:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        return None


def _ini(text: str) -> object:
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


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
    "toml": (tomllib.loads, 1 << 16),
    "ini": (_ini, 1 << 16),
    "env": (_env, 1 << 16),
}
"""Each with the most bytes that it reads without a noticeable pause."""


def parse_data(data: bytes, kind: Format) -> object:
    """None when the file is too long or broken. The result is shared, and must not be changed."""
    return _parsed(data, kind) if len(data) <= _PARSERS[kind][1] else None


@lru_cache(maxsize=16)
def _parsed(data: bytes, kind: Format) -> object:
    try:
        return _PARSERS[kind][0](decode(data))
    # PyYAML's constructors let through whatever a malformed tagged value makes them raise.
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError, configparser.Error):
        return None
