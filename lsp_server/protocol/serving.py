"""Puts the server together and runs it on standard input and output."""

import asyncio
import json
import logging
import os
import sys
import threading
from typing import BinaryIO

from pygls import io_
from pygls.exceptions import JsonRpcException

from lsp_server.protocol import (
    editing,
    lifecycle,
    model_commands,
    navigation,
    preview,
    reading,
    reviewing,
    running,
    viewing,
)
from lsp_server.protocol.reporter import Reporter
from lsp_server.protocol.server import Server

# The event loop gets the interpreter's lock back this soon while the analysis thread is busy.
_SWITCH_INTERVAL_SECONDS = 0.0005
# Jobs run inside one another, and each may recurse as deeply as it would alone.
_RECURSION_LIMIT = 5_000
_STACK_BYTES = 64 << 20
_STOP_TIMEOUT_SECONDS = 3.0


def serve() -> int:
    """Returns the exit status once the editor says to exit, or goes away."""
    # The protocol gets the real streams to itself, so that no stray print or child process can corrupt them.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")
    for logger in ("pygls.protocol.json_rpc", "pygls.io_"):
        logging.getLogger(logger).addFilter(_is_unexpected)
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(_STACK_BYTES)
    server = Server(Reporter)
    features = (lifecycle, reading, navigation, editing, model_commands, reviewing, preview, running, viewing)
    for feature in features:
        feature.register(server)
    return asyncio.run(_run(server, incoming, outgoing))


async def _run(server: Server, incoming: BinaryIO, outgoing: BinaryIO) -> int:
    loop, transport = asyncio.get_running_loop(), server.protocol
    statuses: asyncio.Queue[int] = asyncio.Queue()
    transport.loop, transport.on_exit = loop, statuses.put_nowait
    transport.set_writer(io_.StdoutWriter(outgoing))

    def read() -> None:
        try:
            io_.run(threading.Event(), incoming, transport, error_handler=transport.refuse_unparsable)
        finally:
            if not loop.is_closed():
                loop.call_soon_threadsafe(statuses.put_nowait, 1)

    server.scheduler.start()
    threading.Thread(target=read, name="reader", daemon=True).start()
    status = await statuses.get()
    server.scheduler.stop(_STOP_TIMEOUT_SECONDS)
    # The process ends without running finalizers, which would leave copies out of git behind.
    server.ide.close()
    return status


def _is_unexpected(record: logging.LogRecord) -> bool:
    """pygls logs a traceback for each refusal or malformed message, and warns of late cancellations."""
    error = record.exc_info[1] if record.exc_info else None
    is_refusal = isinstance(error, JsonRpcException | json.JSONDecodeError | UnicodeDecodeError)
    return not is_refusal and not str(record.msg).startswith(("Cancel notification", "Unable to deserialize"))
