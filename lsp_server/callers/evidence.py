"""Why a call is taken to use a model when the code does not prove it."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from enum import Enum, IntEnum, auto

from lsp_server.model.interface import Interface

# Unrelated models share these names, so they say little about which one is meant.
_COMMON_FILE = re.compile(
    r"(?:model|net|network|best|last|weights|inference|encoder|decoder|output|out|export|end2end|test|te?mp)"
    r"(?:_model|[_.-]?(?:quant|quantized|int8|fp16|fp32|sim|opt|optimized|\d+))*\.\w+",
    re.IGNORECASE,
)
_COMMON_KEY = re.compile(
    r"(?:(?:float_|model_?|actual_)?inputs?|in|[abxyz]|data|(?:input_?)?(?:images?|imgs?|tensor)|features?"
    r"|audio|text|args|mask|pixel_values|(?:input|token_type|position)_ids|attention_mask|onnx::\w+)[_.:\d]*",
    re.IGNORECASE,
)
_COMMON_OUTPUT = re.compile(
    r"(?:(?:model_?)?outputs?(?:_?(?:label|probability|tensor))?|out|[yz]|results?|labels?|variable|dense"
    r"|prob(?:s|abilities)?|scores?|pred(?:iction)?s?|actions?|value|features?|masks?|audio|identity"
    r"|landmarks|keypoints|heatmaps?|depth|bbox(?:es)?|(?:hidden_?)?states?"
    r"|(?:num_)?dets|classes|(?:pred_)?(?:boxes|logits)|(?:start|end)_logits"
    r"|(?:\w+_)?embed(?:ding)?s?|last_hidden_state|pooler_output|StatefulPartitionedCall|)[_.:\d]*",
    re.IGNORECASE,
)
_LEAST_LIKENESS = 0.8
SESSION_NAME = re.compile(r"(?i)sess|onnx|(?<![a-z])ort(?![a-z])")
"""Code that looks like this probably stands for a session."""


class Evidence(Enum):
    """The strongest comes first. Each value says what is assumed of the models that fill its gap."""

    FOLDER = "the change of the current folder leads to {}"
    EXPORT = "{} is as this script exports it"
    ONE_PATH = "the model is {}, as it is unless another is given"
    NAME = "the model is {}, going by the file's name"
    COMMAND = "the model is {}, as in the documented command"
    KEYS = "the model is {}, going by the feed's keys"
    OUTPUTS = "the model is {}, going by the outputs that are asked for"
    STALE = "{} is up to date with this script, which writes it"
    COMMON_NAME = "the model is {}, going by the file's name alone"
    COMMON_KEYS = "the model is {}, going by the feed's keys alone"
    MENTION = "the model is {}, since the project names no other"

    @property
    def is_weak(self) -> bool:
        """Whether a call that is more than a slip away from the model is more likely meant for another."""
        return self in (Evidence.STALE, Evidence.COMMON_NAME, Evidence.COMMON_KEYS, Evidence.MENTION)

    @property
    def is_from_the_call(self) -> bool:
        return self in (Evidence.KEYS, Evidence.OUTPUTS, Evidence.COMMON_KEYS)


def weakest(*found: Evidence | None) -> Evidence | None:
    return next((evidence for evidence in reversed(Evidence) if evidence in found), None)


def of_name(name: str) -> Evidence:
    return Evidence.COMMON_NAME if _COMMON_FILE.fullmatch(name) else Evidence.NAME


def of_keys(keys: Collection[str]) -> Evidence:
    return Evidence.COMMON_KEYS if all(map(_COMMON_KEY.fullmatch, keys)) else Evidence.KEYS


def are_telling(outputs: Collection[str]) -> bool:
    """Whether a model that has all these outputs is unlikely to have them by chance."""
    return not all(map(_COMMON_OUTPUT.fullmatch, outputs))


class Fit(IntEnum):
    NONE = auto()
    NEAR = auto()
    """One key is misspelt, left out or too many."""
    EXACT = auto()


def fit_of(keys: Collection[str], is_open: bool, interface: Interface) -> Fit:
    """How well a feed's keys suit a model. With `is_open`, the feed may hold further keys."""
    shared = [key for key in keys if key in interface.accepted]
    extra = [key for key in keys if key not in interface.accepted]
    unfed = [name for name, port in interface.inputs.items() if port.is_required and name not in keys]
    missing = [] if is_open else unfed
    if not extra and not missing:
        return Fit.EXACT
    if len(extra) > 1 or len(missing) > 1:
        return Fit.NONE
    is_misspelt = any(_are_alike(key, name) for key in extra for name in unfed)
    is_telling = len(shared) > 1 or (shared and not (extra and missing))
    return Fit.NEAR if is_misspelt or is_telling else Fit.NONE


def _are_alike(key: str, name: str) -> bool:
    return SequenceMatcher(None, key.lower(), name.lower()).ratio() >= _LEAST_LIKENESS
