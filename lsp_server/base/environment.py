"""The releases of the libraries that a project runs with, as far as its files name them."""

import re
from typing import NamedTuple

Release = tuple[int, int]
"""A major and a minor version."""


def release_in(name: str) -> Release:
    """That of a name such as "1.20.1" or "onnxruntime-1.20"."""
    major, minor = re.findall(r"\d+", name)[:2]
    return int(major), int(minor)


class Pin(NamedTuple):
    """What one file says of a library's version. Both ends count."""

    oldest: Release
    newest: Release
    requirement: str
    """Such as "numpy 1.26.4" or "numpy<2"."""
    source: str
    """The name of the file or of the virtual environment."""

    @property
    def is_exact(self) -> bool:
        return self.oldest == self.newest

    def __str__(self) -> str:
        """A clause for a message, such as "requirements.txt has numpy<2"."""
        return f"{self.source} has {self.requirement}"


class Environment(NamedTuple):
    """A library is None where no file restricts its version."""

    onnxruntime: Pin | None = None
    numpy: Pin | None = None
