"""Commands that run a model: `onnx-lsp.run`, `onnx-lsp.drift` and `onnx-lsp.profile`."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TypeVar, get_args

from lsprotocol import types

from lsp_server.base.errors import OnnxLspError, UsageError
from lsp_server.base.wording import quote
from lsp_server.base.work import Cancelled, on_checkpoint
from lsp_server.document.model_document import ModelDocument, complaint_about_dims
from lsp_server.operations.measuring import COLOURINGS
from lsp_server.operations.running.results import Job, Results
from lsp_server.operations.running.summaries import summary_of
from lsp_server.protocol.server import Server

_Result = TypeVar("_Result")
_REPORT_SECONDS = 0.1


def register(server: Server) -> None:
    for job in get_args(Job):
        server.editor_command(f"onnx-lsp.{job}")(partial(_run, server, job))


async def _run(
    server: Server, job: Job, uri: object, given: object = None, token: object = None
) -> dict[str, object]:
    """Progress is sent under `token`, if there is one."""
    if not server.client.is_trusted:
        raise OnnxLspError("Models are not run in a workspace that is not trusted")
    table = server.table_argument(given)
    for name in table:
        if name not in ("inputs", "dims", "candidate", "keep"):
            raise UsageError(f"There is no option {quote(name)}. There are inputs, dims, candidate and keep")
    inputs = None if table.get("inputs") is None else server.path_argument(table["inputs"])
    uris = [uri, table["candidate"]] if job == "drift" and table.get("candidate") else [uri]
    with ExitStack() as held:
        for each in uris:
            held.enter_context(server.ide.holding(server.path_argument(each)))
        documents = [(await server.model(each)).document for each in uris]
        reference, *candidates = _with_dims(documents, table.get("dims") or {})

        def work() -> Results:
            # Starting the server must not wait for these imports.
            from lsp_server.operations.running.jobs import Request, perform
            from lsp_server.operations.running.observing import Keep

            keep = Keep(str(table.get("keep") or "")) if server.client.views_tensors else None
            return perform(reference, Request(job, inputs, next(iter(candidates), None), keep=keep), report)

        report = _reporter(server, token)
        results = await _on_own_thread(work)
        await server.compute(lambda: server.ide.keep_results(results, *documents))
    colour = next(name for name, (_, needed) in COLOURINGS.items() if needed == job)
    message, is_bad = summary_of(results)
    return {"message": message, "is_bad": is_bad, "options": {"colour": colour}}


def _with_dims(documents: list[ModelDocument], dims: object) -> list[ModelDocument]:
    if not isinstance(dims, Mapping) or not all(type(size) is int and size >= 0 for size in dims.values()):
        raise UsageError("dims must give a whole number for each name")
    if complaint := complaint_about_dims(dims, documents):
        raise UsageError(f"The {complaint}")
    return [
        replace(each, settings=replace(each.settings, dims={**each.settings.dims, **dims}))
        for each in documents
    ]


def _reporter(server: Server, token: object) -> Callable[[int, int, str], None]:
    due = 0.0

    def report(done: int, total: int, label: str) -> None:
        nonlocal due
        if isinstance(token, str | int) and time.monotonic() >= due:
            due, share = time.monotonic() + _REPORT_SECONDS, 100 * done // max(total, 1)
            message = f"{share}%, {label}" if label and total > 1 else label
            value = types.WorkDoneProgressReport(message=message, percentage=share)
            server.protocol.loop.call_soon_threadsafe(server.progress, types.ProgressParams(token, value))

    return report


async def _on_own_thread(work: Callable[[], _Result]) -> _Result:
    """On the analysis thread, a model that never ends would hold up saves and the rest of the workspace."""
    is_cancelled = threading.Event()

    def stop_if_cancelled() -> None:
        if is_cancelled.is_set():
            raise Cancelled

    try:
        with on_checkpoint(stop_if_cancelled):
            # The thread gets a copy of this context, and the event loop's other tasks have their own.
            return await asyncio.to_thread(work)
    finally:
        is_cancelled.set()
