"""Small pieces of English and of number formatting that messages share."""

import difflib
import re
from collections.abc import Iterable, Sequence
from itertools import groupby, zip_longest

# Control characters, line separators, direction overrides and lone surrogates can all forge or hide text.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# CI runners obey "::error::" at the start of a line of a job's log, and "##[error]" anywhere in one.
_CI_COMMAND = re.compile(r"^\s*:(?=:[A-Za-z].*::)|#(?=#(?:vso)?\[)")
# A number stays with the word before it, as in "layer.0".
_NAME_PART = re.compile(r"[^/._]+(?:[._]\d+(?![^/._]))*[/._]*|[/._]+")
_MOST_TELLING_PARTS = 3


def printable(text: str) -> str:
    """`text` on one line, with anything that a terminal, an editor or a CI job would act on spelled out."""
    if not text.isprintable():
        text = _UNPRINTABLE.sub(lambda match: match.group().encode("unicode_escape").decode(), text)
    if "##" in text or "::" in text:
        return _CI_COMMAND.sub(lambda match: f"{match[0][:-1]}\\x{ord(match[0][-1]):x}", text)
    return text


def shorten(text: str, limit: int) -> str:
    """Cuts the middle out of a long text, since names differ at both ends."""
    if len(text) <= limit:
        return text
    head = (limit - 1) // 3
    return f"{text[:head]}…{text[len(text) + head + 1 - limit :]}"


def shorten_apart(names: Iterable[str], limit: int) -> dict[str, str]:
    """Shortens each name to its last parts, and to the parts that tell it from the others.

    So "encoder/layer.3/output/LayerNorm/Add" may become "…layer.3/…LayerNorm/Add".
    """
    parts = {name: _NAME_PART.findall(name) for name in names}
    telling: dict[str, set[int]] = {name: set() for name in parts}
    for _ in range(_MOST_TELLING_PARTS + 1):
        short = {name: _abridged(parts[name], telling[name], limit) for name in parts}
        alike: dict[str, list[str]] = {}
        for name, text in short.items():
            alike.setdefault(text, []).append(name)
        if len(alike) == len(short):
            break
        for group in (group for group in alike.values() if len(group) > 1):
            columns = enumerate(zip_longest(*(parts[name] for name in group)))
            first = next(at for at, column in columns if len(set(column)) > 1)
            for name in group:
                telling[name].add(first)
    return short


def _abridged(parts: list[str], telling: set[int], limit: int) -> str:
    def joined(start: int) -> str:
        runs = groupby(range(len(parts)), key=lambda at: at >= start or at in telling)
        return "".join("".join(parts[at] for at in run) if is_kept else "…" for is_kept, run in runs)

    if sum(map(len, parts)) <= limit:
        return "".join(parts)
    texts = map(joined, range(max(0, len(parts) - limit), len(parts)))
    # Being told apart matters more than being short.
    room = limit + sum(len(part[:limit]) for at, part in enumerate(parts) if at in telling)
    return next((text for text in texts if len(text) <= limit), shorten(joined(len(parts) - 1), room))


def quote(name: str) -> str:
    """A name from the user's file, as messages show it."""
    return f"'{printable(shorten(name, 200))}'"


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeioAEIO' else 'a'} {noun}"


def listed(items: Sequence[str], limit: int = 5, conjunction: str = "and") -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = list(items) if len(items) <= limit else [*items[: limit - 1], f"{len(items) - limit + 1:,} more"]
    return f"{', '.join(shown[:-1])} {conjunction} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def closest(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `name` is most likely a slip for."""
    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(name: str, candidates: Iterable[str], otherwise: str = "") -> str:
    """The sentence that follows a complaint about `name`, with the full stop between them."""
    advice = f"Did you mean {quote(meant)}?" if (meant := closest(name, candidates)) else otherwise
    return f". {advice}" if advice else ""


def followed_by(message: str, sentence: str) -> str:
    return f"{message}{'' if message.endswith('?') else '.'} {sentence}"


def byte_size(count: int) -> str:
    """Such as "512 bytes" or "86.2 MiB"."""
    return _scaled(count, 1024, (" KiB", " MiB", " GiB", " TiB")) or plural(count, "byte")


def round_count(count: int) -> str:
    """Such as "512" or "22.6M"."""
    return _scaled(count, 1000, ("K", "M", "B", "T")) or str(count)


def percentage(share: float) -> str:
    """Never rounds a little down to nothing, or nearly all up to all."""
    if share in (0, 1):
        return f"{share:.0%}"
    return "under 0.1%" if share < 0.001 else "over 99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def _scaled(count: int, step: int, units: tuple[str, ...]) -> str | None:
    if count >= step ** (len(units) + 1):
        return f"over {step:,}{units[-1]}"
    for power, unit in reversed(list(enumerate(units, 1))):
        # A count that the unit below would round up to a whole step belongs to this one.
        if round(count / step ** (power - 1), 1) >= step:
            return f"{count / step**power:.1f}{unit}"
    return None
