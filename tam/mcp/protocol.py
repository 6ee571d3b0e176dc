"""JSON-RPC, and what differs between the revisions of MCP."""

import json
import math
import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

from tam import __version__
from tam.errors import Invalid, Unavailable
from tam.mcp.context import Context
from tam.mcp.offer import instructions_for, tools_for
from tam.mcp.scheduler import Scheduler
from tam.mcp.transport import TooLong, Transport, encoded
from tam.service.core.faults import as_internal_error
from tam.text import MESSAGE_BYTES, clip
from tam.tools.calls import Call, Outcome
from tam.tools.definitions import find_tool

if TYPE_CHECKING:
    from tam.mcp.board import Board

HANDSHAKE_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_REVISION = "2026-07-28"
REVISIONS = (STATELESS_REVISION, *reversed(HANDSHAKE_REVISIONS))
_BATCH_REVISION = "2025-03-26"
_OPTIONAL_ID_SINCE = "2025-11-25"  # an error that answers no readable request then has no id, in the place of null

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
INTERNAL_ERROR, UNSUPPORTED_REVISION = -32603, -32022

BATCH_MESSAGES = 1_000
WAITS_AT_ONCE = 32
_ID_CHARACTERS = 500  # an id comes back in the reply, and must leave room for the answer

_META = "io.modelcontextprotocol/"
_SERVER = {"name": "tam", "version": __version__}
_CAPABILITIES: dict[str, object] = {"tools": {}}
_STATELESS_RESULT = {"resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}
_CACHING = {"ttlMs": 300_000, "cacheScope": "private"}

Message = dict[str, object]
# Called exactly once for each message: with its reply, or with None if it has none.
Respond = Callable[[Message | None], None]


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        self.error = {"code": code, "message": message} | ({} if data is None else {"data": data})


class _Request:
    def __init__(self, request_id: object, respond: Respond, *, stateless: bool) -> None:
        self.id, self.respond, self.stateless = request_id, respond, stateless
        self.withdrawn = False

    def reply(self, result: Message) -> Message:
        return {"jsonrpc": "2.0", "id": self.id, "result": result | _STATELESS_RESULT if self.stateless else result}

    def tool_reply(self, outcome: Outcome) -> Message:
        content = [{"type": "text", "text": text} for text in outcome.texts]
        return self.reply({"content": content, "isError": outcome.is_error})


class Server:
    def __init__(self, transport: Transport, context: Context) -> None:
        self._transport, self._context = transport, context
        self._scheduler = Scheduler(self._read_one)
        self._revision = HANDSHAKE_REVISIONS[0]  # the last that the client named
        self._under_way: dict[_Request, Call] = {}
        self._waits: list[threading.Thread] = []

    @cached_property
    def _board(self) -> "Board":
        from tam.mcp.board import Board  # it loads the engine, which the handshake need not wait for

        return Board(self._context)

    def run(self) -> None:
        self._scheduler.run()
        for call in self._under_way.copy().values():
            call.cancelled.set()
        for thread in self._waits:
            thread.join()

    def _read_one(self) -> bool:
        line = self._transport.receive()
        if isinstance(line, TooLong):
            refusal = Invalid(f"the message is longer than the limit of {MESSAGE_BYTES >> 20} MiB")
            self._send(self._failure(RpcError(INVALID_REQUEST, refusal.message, refusal.as_data()), line.request_id))
            return True
        if line and not line.isspace():
            try:
                message = _parsed(line)
                if isinstance(message, list):
                    self._take_batch(message, len(line))
                else:
                    self._take(message, len(line), self._send)
            except RpcError as error:
                self._send(self._failure(error, None))
        return bool(line)

    def _send(self, reply: Message | None) -> None:
        if reply is not None:
            self._transport.send(reply)

    def _failure(self, error: RpcError, request_id: object) -> Message:
        has_id = request_id is not None or self._revision < _OPTIONAL_ID_SINCE
        return {"jsonrpc": "2.0", **({"id": request_id} if has_id else {}), "error": error.error}

    def _take_batch(self, messages: list[object], size: int) -> None:
        if self._revision != _BATCH_REVISION:
            raise RpcError(INVALID_REQUEST, f"only revision {_BATCH_REVISION} has batches; send one message a line")
        if not 0 < len(messages) <= BATCH_MESSAGES:
            raise RpcError(INVALID_REQUEST, f"a batch has from 1 to {BATCH_MESSAGES:,} messages")
        count, gathering = len(messages), threading.Lock()
        gathered: list[Message | None] = []

        def gather(reply: Message | None) -> None:
            with gathering:
                gathered.append(reply)
                if len(gathered) == count and any(gathered):
                    self._transport.send(list(filter(None, gathered)))

        for message in messages:
            self._take(message, size // count, gather, batched=True)

    def _take(self, message: object, size: int, respond: Respond, *, batched: bool = False) -> None:
        request_id = message.get("id") if isinstance(message, dict) and _is_id(message.get("id")) else None
        try:
            if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
                raise RpcError(INVALID_REQUEST, 'a message is an object with "jsonrpc": "2.0"')
            method, params = message.get("method"), message.get("params")
            if method is None and ("result" in message or "error" in message):
                return respond(None)  # a response, though this server asks nothing
            if not isinstance(method, str):
                raise RpcError(INVALID_REQUEST, "a request needs a method")
            if "id" not in message:
                if method == "notifications/cancelled" and isinstance(params, dict):
                    self._withdraw(params.get("requestId"))
                return respond(None)
            if request_id is None:
                raise RpcError(INVALID_REQUEST, f"an id is a number, or text of at most {_ID_CHARACTERS} characters")
            if batched and method == "initialize":
                raise RpcError(INVALID_REQUEST, "initialize cannot be part of a batch")
            params = _object(params, "params")
            request = _Request(request_id, respond, stateless=_is_stateless(params))
            if request.stateless:
                self._revision = STATELESS_REVISION
            if method == "tools/call":
                return self._queue_call(request, params, size)
            return respond(request.reply(self._answer(method, params, request.stateless)))
        except RpcError as error:
            return respond(self._failure(error, request_id))
        except Exception as fault:  # noqa: BLE001 - one message must not end the server
            logged = as_internal_error(fault, self._context.settings)
            return respond(self._failure(RpcError(INTERNAL_ERROR, logged.message), request_id))

    def _answer(self, method: str, params: Message, stateless: bool) -> Message:
        if method == "ping" and not stateless:
            return {}
        if method == "tools/list":
            if params.get("cursor"):
                raise RpcError(INVALID_PARAMS, "the list of tools has one page, so no cursor is valid")
            return {"tools": tools_for(self._context)} | (_CACHING if stateless else {})
        if method == "server/discover" and not stateless:
            raise RpcError(
                INVALID_PARAMS, f"server/discover needs _meta, with {_META}protocolVersion {STATELESS_REVISION}"
            )
        if method != ("server/discover" if stateless else "initialize"):
            raise RpcError(METHOD_NOT_FOUND, f"method not found: {clip(method, 100)}")
        about = {"capabilities": _CAPABILITIES, "instructions": instructions_for(self._context)}
        if method == "server/discover":
            return {"supportedVersions": REVISIONS, **about, **_CACHING}
        asked = params.get("protocolVersion") or HANDSHAKE_REVISIONS[0]
        self._revision = asked if asked in HANDSHAKE_REVISIONS else HANDSHAKE_REVISIONS[-1]
        return {"protocolVersion": self._revision, "serverInfo": _SERVER, **about}

    def _queue_call(self, request: _Request, params: Message, size: int) -> None:
        name = params.get("name")
        if not name or not isinstance(name, str):
            raise RpcError(INVALID_PARAMS, "tools/call needs the name of a tool")
        if self._revision != HANDSHAKE_REVISIONS[0]:  # there it is a tool's refusal, as it was in the Rust tam
            try:
                find_tool(name)
            except Invalid as unknown:
                raise RpcError(INVALID_PARAMS, unknown.message, unknown.as_data()) from None
        frame = len(encoded(request.tool_reply(Outcome(("",)))))
        call = self._under_way[request] = Call(name, _object(params.get("arguments"), "arguments"), frame)
        self._scheduler.enqueue(lambda: self._run_call(request, call), size)

    def _run_call(self, request: _Request, call: Call) -> None:
        outcome = self._board.run(call)
        if outcome is None or not outcome.would_wait:
            return self._finish(request, outcome)
        self._waits = [thread for thread in self._waits if thread.is_alive()]
        if len(self._waits) >= WAITS_AT_ONCE:
            crowded = Unavailable(f"the limit of {WAITS_AT_ONCE} calls are waiting already; try again")
            return self._finish(request, call.refused(crowded, None))
        thread = threading.Thread(target=lambda: self._finish(request, self._board.wait(call) or outcome), daemon=True)
        self._waits.append(thread)
        return thread.start()

    def _finish(self, request: _Request, outcome: Outcome | None) -> None:
        del self._under_way[request]
        request.respond(None if outcome is None or request.withdrawn else request.tool_reply(outcome))

    def _withdraw(self, request_id: object) -> None:
        for request, call in self._under_way.copy().items():
            if _is_id(request_id) and request.id == request_id:
                request.withdrawn = True
                call.cancelled.set()


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a JSON value")


_decode = json.JSONDecoder(parse_constant=_not_json).decode


def _parsed(line: bytes) -> object:
    try:
        return _decode(line.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise RpcError(PARSE_ERROR, f"parse error: {clip(str(error), 200)}") from None


def _is_id(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return type(value) in (int, str) and len(str(value)) <= _ID_CHARACTERS


def _object(value: object, name: str) -> Message:
    if value is not None and not isinstance(value, dict):
        raise RpcError(INVALID_PARAMS, f"{name} must be an object")
    return value or {}


def _is_stateless(params: Message) -> bool:
    """A stateless request names its own revision."""
    meta = params.get("_meta")
    if not isinstance(meta, dict) or f"{_META}protocolVersion" not in meta:
        return False
    asked = meta[f"{_META}protocolVersion"]
    if not isinstance(asked, str):
        raise RpcError(INVALID_PARAMS, f"{_META}protocolVersion must be text")
    if asked not in REVISIONS:
        data = {"supported": REVISIONS, "requested": clip(asked, 100)}
        raise RpcError(UNSUPPORTED_REVISION, "unsupported protocol version", data)
    if asked == STATELESS_REVISION and not isinstance(meta.get(f"{_META}clientCapabilities"), dict):
        raise RpcError(INVALID_PARAMS, f"_meta needs the object {_META}clientCapabilities")
    return asked == STATELESS_REVISION
