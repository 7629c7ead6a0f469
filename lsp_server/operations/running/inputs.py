"""The inputs of a run: the user's, or else made-up ones on which the model works."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lsp_server.base.errors import OnnxLspError
from lsp_server.base.wording import printable, quote
from lsp_server.document.model_document import ModelDocument
from lsp_server.execution.array_files import read_arrays
from lsp_server.execution.feeds import Feeds, Trial
from lsp_server.execution.gaps import is_float
from lsp_server.execution.non_finite import non_finite_in
from lsp_server.execution.runtime import ModelError, Values
from lsp_server.execution.session import LoadedModel
from lsp_server.execution.worker import Worker
from lsp_server.model.interface import interface_of
from lsp_server.operations.fixing import unpinned_inference
from lsp_server.operations.running.feed_faults import check_feed, check_pinned_sizes

_MOST_SIZES_TRIED = 8


class Inputs(NamedTuple):
    feed: Values
    label: str
    """Such as "feed.npz" or "made-up inputs (batch=1)"."""
    notes: tuple[str, ...] = ()


def given_inputs(document: ModelDocument, source: Path) -> Inputs:
    """Raises `FeedError` unless they fit. Nothing runs."""
    feed = read_arrays(source, list(interface_of(document.require_model()).inputs.values()), "input")
    check_feed(document, feed, quote(source.name))
    return Inputs(feed, printable(source.name))


def made_up_inputs(worker: Worker, document: ModelDocument, file: Path, seed: int = 0) -> Inputs:
    """The first on which the model gives numbers; else the first on which it runs; else the very first."""
    model = document.require_model()
    if not model.main.required_inputs:
        return Inputs({}, "no inputs")
    try:
        feeds = Feeds(model, unpinned_inference(document), document.settings.dims, seed, is_lifelike=True)
        guesses = list(islice(feeds.sizing.guesses(is_lifelike=True), _MOST_SIZES_TRIED))
        first = next(feeds.at(guesses[0]))
    except OnnxLspError as error:
        raise OnnxLspError(f"{error}. Give real inputs") from error
    trial = _working(
        worker, file, feeds, [each for at, each in enumerate(guesses) if each not in guesses[:at]]
    )
    if trial is None:
        check_pinned_sizes(document, first)
        note = "The inputs are made up, and the model may fail only on those. Give real ones, or other sizes."
    elif all(map(is_float, trial.feed.values())):
        note = "The inputs are made up. Real ones may give quite other ranges and errors."
    else:
        note = "The inputs are made up, and made-up ids mislead. Real ones may give quite other results."
    feed, sizes = (trial or first).feed, (trial or first).label
    return Inputs(feed, f"made-up inputs ({sizes})" if feeds.sizing.names else "made-up inputs", (note,))


def _working(worker: Worker, file: Path, feeds: Feeds, guesses: list[dict[str, int]]) -> Trial | None:
    try:
        session = LoadedModel(worker, file, "The model")
    except ModelError:
        # The run itself will say why, and the inputs are not to blame.
        return next(feeds.at(guesses[0]))
    ran: list[tuple[bool, Trial]] = []
    for sizes in guesses:
        for trial in feeds.at(sizes):
            try:
                outputs = session.run(trial)
            except ModelError:
                continue
            ran.append((any(non_finite_in(output).nans for output in outputs.values()), trial))
            if not ran[-1][0]:
                break
        if ran:
            break
    session.close()
    return min(ran, key=lambda each: each[0])[1] if ran else None
