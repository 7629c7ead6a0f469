"""pygls's protocol, changed so that every request gets a reply and we keep the documents ourselves."""

import asyncio
import enum
import inspect
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import attrs
from cattrs import Converter
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

_Record = TypeVar("_Record")

# pygls's own documents split lines at form feeds, which corrupts incremental edits.
_OWN_NOTIFICATIONS = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.NOTEBOOK_DOCUMENT_DID_OPEN,
    types.NOTEBOOK_DOCUMENT_DID_CHANGE,
    types.NOTEBOOK_DOCUMENT_DID_CLOSE,
)


class _Malformed(NamedTuple):
    request_id: Any
    code: int
    cause: str


class Transport(LanguageServerProtocol):
    """One thread reads and parses messages. The event loop handles them."""

    loop: asyncio.AbstractEventLoop
    on_exit: Callable[[int], None]
    stand_ins: Mapping[str, Callable[..., Awaitable[object]]]
    """Commands that belong to the editor, for one that lacks them. They are not announced as ours."""

    def __init__(self, server: LanguageServer, converter: Converter) -> None:
        super().__init__(server, converter)
        self._records = converter
        self._is_initialized = self._has_shut_down = False
        for method in _OWN_NOTIFICATIONS:
            del self.fm.builtin_features[method]

    def structure_message(self, data: dict[str, Any]) -> Any:
        if data.get("method") == types.INITIALIZED and "jsonrpc" in data:
            # Its parameters are empty, so hand-written clients tend to leave them out.
            data["params"] = {}
        try:
            return super().structure_message(data)
        except JsonRpcException:
            if "method" not in data:
                return None
            cause = f"The parameters of {data['method']!r} are not valid"
            return _Malformed(data.get("id"), types.ErrorCodes.InvalidParams, cause)

    def as_json(self, result: object) -> object:
        """For a large result to be converted on the analysis thread, rather than on the event loop."""
        return self._records.unstructure(result)

    def from_json(self, argument: object, kind: type[_Record]) -> _Record:
        """For a command's argument, which pygls leaves as it came."""
        try:
            record: _Record = self._records.structure(argument, kind)
        except ExceptionGroup:
            raise JsonRpcInvalidParams(f"The argument is no {kind.__name__}") from None
        return record

    def handle_message(self, message: Any) -> None:
        self.loop.call_soon_threadsafe(self._dispatch, message)

    def refuse_unparsable(self, error: Exception, _source: object) -> None:
        self.loop.call_soon_threadsafe(self._refuse, None, types.ErrorCodes.ParseError, f"Not JSON: {error}")

    def _dispatch(self, message: Any) -> None:
        method, request_id = getattr(message, "method", None), getattr(message, "id", None)
        if isinstance(message, _Malformed):
            logging.getLogger(__name__).warning(message.cause)
            if message.request_id is not None:
                self._refuse(*message)
        elif message is None:
            logging.getLogger(__name__).warning("A malformed response was dropped")
        elif getattr(message, "jsonrpc", None) != self.VERSION:
            request_id = message.get("id") if isinstance(message, dict) else request_id
            self._refuse(request_id, types.ErrorCodes.InvalidRequest, "This is not a JSON-RPC 2.0 message")
        elif method == types.EXIT:
            self.on_exit(0 if self._has_shut_down else 1)
        elif method is not None and (refusal := self._refusal(method)):
            if request_id is not None:
                self._refuse(request_id, *refusal)
        else:
            self._is_initialized |= method == types.INITIALIZE
            self._has_shut_down |= method == types.SHUTDOWN
            super().handle_message(message)

    def _refusal(self, method: str) -> tuple[int, str] | None:
        if self._has_shut_down:
            return types.ErrorCodes.InvalidRequest, "The server has shut down"
        if self._is_initialized and method == types.INITIALIZE:
            return types.ErrorCodes.InvalidRequest, "The server has been initialized already"
        if not self._is_initialized and method != types.INITIALIZE:
            return types.ErrorCodes.ServerNotInitialized, "The server has not been initialized"
        return None

    def _refuse(self, request_id: Any, code: int, cause: str) -> None:
        self._reply(request_id, error={"code": int(code), "message": cause})

    def _reply(self, request_id: Any, **outcome: object) -> None:
        reply = {"jsonrpc": self.VERSION, "id": request_id, **outcome}
        body = json.dumps(reply, default=self._part_as_json, allow_nan=False).encode()
        assert self.writer is not None
        self.writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def _part_as_json(self, part: object) -> object:
        return self.as_json(part) if attrs.has(type(part)) or isinstance(part, enum.Enum) else vars(part)

    def _send_response(
        self, msg_id: Any, result: Any = None, error: types.ResponseError | None = None
    ) -> None:
        """Overrides a private method, for which pyproject.toml holds pygls to one minor release.

        pygls sends nothing for a result that JSON cannot hold, and invalid JSON for NaN. Raising here makes
        it reply with an error. It would also take the result type of a request of ours with the same id.
        """
        if error is None:
            self._reply(msg_id, result=result)
        else:
            self._refuse(msg_id, error.code, error.message)

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> Any:  # type: ignore[override]
        """Unlike pygls's version, this allows optional arguments and lets a command be cancelled."""
        command = self.fm.commands.get(params.command) or self.stand_ins.get(params.command)
        arguments = params.arguments or ()
        if command is None:
            raise JsonRpcInvalidParams(f"There is no command {params.command!r}")
        try:
            inspect.signature(command).bind(*arguments)
        except TypeError as error:
            raise JsonRpcInvalidParams(f"{params.command}: {error}") from None
        return await command(*arguments)
