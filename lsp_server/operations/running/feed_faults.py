"""Judges a real feed by the rules that judge the feeds in code, so that both get the same messages."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.text import Location, Text
from lsp_server.base.wording import quote
from lsp_server.callers.array_types import ArrayType
from lsp_server.callers.call_sites import FeedEntries, FeedEntry, Given, Route, Runtime, SessionRun, ValueForm
from lsp_server.callers.linking import ModelLink, Trust
from lsp_server.callers.proofs import failures
from lsp_server.callers.rules import (
    inputs_disagree,
    missing_input,
    unknown_input,
    wrong_input_dtype,
    wrong_input_shape,
)
from lsp_server.callers.trace import Trace
from lsp_server.document.model_document import ModelDocument
from lsp_server.execution.feeds import Trial
from lsp_server.execution.gaps import dtype_of
from lsp_server.execution.runtime import Values
from lsp_server.operations.fixing import unpinned_inference

_RULES = (unknown_input, missing_input, wrong_input_dtype, wrong_input_shape, inputs_disagree)
_ARRAYS_ONLY = Runtime(frozenset({ValueForm.ARRAY}), frozenset(), frozenset(), "an array", ())


class FeedError(OnnxLspError):
    """The model cannot run on a feed. `node` is the one that is proved to fail, if it gets that far."""

    def __init__(self, message: str, node: str | None) -> None:
        super().__init__(message)
        self.node = node


def check_pinned_sizes(document: ModelDocument, trial: Trial) -> None:
    """For a made-up feed that fails: raises `FeedError` if sizes that the user chose are proved to."""
    if document.settings.dims:
        check_feed(document, trial.feed, f"A feed with {trial.label}")


def check_feed(document: ModelDocument, feed: Values, title: str) -> None:
    trace = _trace_of(document, feed)
    if messages := [offence.message for rule in _RULES for offence in rule.check(trace)]:
        nodes = (document.require_model().node_at(failure.finding.site) for failure in failures(trace))
        node = next(filter(None, nodes), None)
        heading = f"{title} does not fit {quote(document.path.name)}:"
        raise FeedError(
            (" " if len(messages) == 1 else "\n  ").join([heading, *messages]), node.subject if node else None
        )


def _trace_of(document: ModelDocument, feed: Values) -> Trace:
    # The bounds of a dim are known only where it is not pinned.
    document = replace(document, inference=unpinned_inference(document))
    # The model is certain, so nothing has to be looked up in a workspace.
    workspace: Any = SimpleNamespace(environment=document.settings.environment)
    path, place = document.path, Location.of_file(document.path)
    link = ModelLink(path, document, document.require_model(), (path,), None, Trust.FIXED, workspace)
    entries = {
        name: FeedEntry(Given(place, name=name), _given(value, place), True, None, None)
        for name, value in feed.items()
    }
    run = SessionRun(link, place, Route(), _ARRAYS_ONLY, Given(place), FeedEntries(entries, False), None, [])
    return Trace(Text(path, ""), workspace, [run])


def _given(value: Any, place: Location) -> Given:
    if not isinstance(value, np.ndarray):
        return Given(place)
    return Given(place, ValueForm.ARRAY, "an array", ArrayType(dtype_of(value), value.shape))
