"""Recognises code that is ready for a call to fail: fallbacks, tests, and questions about the model."""

import re
from collections.abc import Iterable, Iterator

from lsp_server.callers.analysis import Feed, Mark
from lsp_server.callers.call_sites import (
    CallSite,
    EarlyUse,
    Gap,
    Load,
    OutputRead,
    OutputUse,
    ResultUse,
    SessionRun,
    TensorMaking,
    Visit,
)

Record = OutputRead | CallSite | Visit | TensorMaking | EarlyUse | Load | Mark | Feed
READY_TO_FAIL = Gap("the code is ready for it to fail")
FOR_SOME_MODELS = Gap("a condition on the model's inputs or outputs leads to it")
ASKS_FOR_KIND = re.compile(
    r"putNames|putMetadata|hasOwn|constructor|BYTES_PER|instanceof (?:\w*Array|Promise|Map)|\.then\b"
)
ASKS_THE_MODEL = re.compile(r"putNames(?:\.(?!length\b)|\[\w+\](?!\]))|putMetadata|Set\([\w.]*putNames")


def excused(records: Iterable[Record], gap: Gap) -> Iterator[Record]:
    """Without what could be at fault. The calls count as not checked."""
    for record in records:
        if isinstance(record, Visit):
            yield record._replace(gap=gap, is_tentative=True)
        elif not isinstance(record, CallSite | TensorMaking | EarlyUse):
            yield record


def before_fallback(tried: list[Record], fallback: list[Record]) -> list[Record]:
    """What is left of the records of some code, when the handler of its failure tries another way."""
    # A handler that runs the same feeds again is only trying another provider.
    if not _attempts(fallback) <= _attempts(tried):
        return list(excused(tried, READY_TO_FAIL))
    if any(isinstance(each, TensorMaking) for each in fallback) and not _attempts(tried):
        tried = [each for each in tried if not isinstance(each, TensorMaking)]
    if any(isinstance(each, Mark) and each.kind == "named_results" for each in fallback):
        tried = [each for each in tried if not isinstance(each, OutputUse | ResultUse)]
    return tried


def _attempts(records: list[Record]) -> set[object]:
    runs = [each for each in records if isinstance(each, SessionRun)]
    feeds = ((run.location, *run.entries.by_name, *run.arrays.values()) for run in runs)
    return {*feeds, *(each.location for each in records if isinstance(each, Visit))}
