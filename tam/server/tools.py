"""The MCP tools over Streamable HTTP, on the SDK's transport.

Nothing is remembered between calls: the token says who calls, and the board says what they hold.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import mcp_types as types
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from tam import __version__
from tam.errors import Forbidden, Invalid, NotFound
from tam.rules import LEASE_DEFAULT, Rights
from tam.server import limits
from tam.server.board import Board, Quota
from tam.server.gate import holder_of, replaying
from tam.service.access import Holder, TokenRole, without_paths
from tam.service.core.session import Cancelled, Session
from tam.service.operations.diff import diff
from tam.service.operations.lifecycle import submit
from tam.service.queries.dashboard.detail import read_task
from tam.text import MESSAGE_BYTES, to_json
from tam.tools.calls import Call, Outcome
from tam.tools.definitions import Definition, find_tool, instructions, tool_list

_RIGHTS: dict[TokenRole, Rights | None] = {"viewer": None, "worker": "worker", "leader": "leader", "human": "leader"}
_OF_HTTP = (
    "Omit project and agent: your token names you. Nothing renews your lease for you, so call tam_task_progress "
    f"at least every {LEASE_DEFAULT // 60} minutes, or claim with a longer lease_seconds."
)
_FRAME_BYTES = 250  # around a reply's text, but for its id
_BATCH_REVISION = "2025-03-26"  # also that of a request that names none
_Context = ServerRequestContext[object, Request]


class Tools:
    """The ASGI application at /mcp. Each role has a server of its own, for its instructions and its list."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._managers = {rights: self._manager(rights) for rights in set(_RIGHTS.values())}
        self._waits = Quota("waiting calls", limits.WAITS, limits.WAITS_A_TOKEN)
        self._waiting: dict[Call, tuple[Holder, object]] = {}  # with who sent it, and its request's id

    @asynccontextmanager
    async def running(self, _: object) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for manager in self._managers.values():
                await stack.enter_async_context(manager.run())
            yield

    def end_waits(self) -> None:
        for call in self._waiting:
            call.cancelled.set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        manager, body = self._managers[_RIGHTS[holder_of(scope).role]], scope["state"]["body"]
        scope["state"]["receive"] = receive  # by which a waiting call learns that its client has gone
        revision = Headers(scope=scope).get("mcp-protocol-version", _BATCH_REVISION)
        if revision == _BATCH_REVISION and (batch := _batch_in(body)):
            await (await _answer_batch(manager, batch, scope, receive))(scope, receive, send)
        else:
            await manager.handle_request(scope, receive, send)

    def _manager(self, rights: Rights | None) -> StreamableHTTPSessionManager:
        listed = [types.Tool.model_validate(tool) for tool in _listed_for(rights)]

        async def list_tools(_: _Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
            if params and params.cursor:
                raise MCPError(types.INVALID_PARAMS, "the list of tools has one page, so no cursor is valid")
            return types.ListToolsResult(tools=listed)

        server = Server[object](
            "tam",
            version=__version__,
            instructions=instructions(rights, _OF_HTTP),
            on_list_tools=list_tools,
            on_call_tool=self._call_tool,
            get_tool_input_schema=lambda _: None,  # no argument is mirrored in a header
        )
        server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, self._cancel)
        server.middleware.clear()  # tracing, which tam has no use for
        return StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=MESSAGE_BYTES
        )

    async def _cancel(self, context: _Context, params: types.CancelledNotificationParams) -> None:
        """End a wait. Before 2026-07-28, a client that gives one up says so and may keep its connection."""
        sent = context.request and (holder_of(context.request.scope), params.request_id)
        for call, request in self._waiting.items():
            if request == sent:
                call.cancelled.set()

    async def _call_tool(self, context: _Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        assert context.request is not None
        try:
            find_tool(params.name)
        except Invalid as unknown:
            raise MCPError(types.INVALID_PARAMS, unknown.message, unknown.as_data()) from None
        call = Call(params.name, params.arguments or {}, _FRAME_BYTES + len(to_json(context.request_id).encode()))
        try:
            outcome = await self._outcome(call, context.request.scope, context.request_id)
        except Exception as error:  # noqa: BLE001 - one call must not end the server
            outcome = call.refused(self._board.for_client(error), None)
        return types.CallToolResult(
            content=[types.TextContent(text=text) for text in outcome.texts], is_error=outcome.is_error
        )

    async def _outcome(self, call: Call, scope: Scope, request_id: object) -> Outcome:
        holder, board = holder_of(scope), self._board
        run = board.read if call.tool.operation.effect == "read" else board.write
        outcome = await run(lambda: self._run(call, holder, waiting=False))
        if not outcome.would_wait:
            return outcome
        with self._waits.taken(holder), suppress(Cancelled):
            self._waiting[call] = holder, request_id
            gone = asyncio.ensure_future(_disconnection(scope["state"]["receive"]))
            gone.add_done_callback(lambda _: call.cancelled.set())  # or it could claim a task for no one
            try:
                outcome = await board.wait(lambda: self._run(call, holder, waiting=True))
            finally:
                gone.cancel()
                del self._waiting[call]
        return outcome

    def _run(self, call: Call, holder: Holder, *, waiting: bool) -> Outcome:
        if call.argument("agent", str) not in (None, holder.name):
            raise Forbidden(f"this token acts only as '{holder.name}'; leave out agent")
        session = self._board.session(holder, call.argument("project", str), call.cancelled, waits=waiting)
        if branch := call.argument("branch", str):
            self._check_branch(call, holder, session)
        if call.task_id is not None:
            session.caller = session.caller._replace(attempt=call.argument("attempt", int), attempt_task=call.task_id)
        try:
            return call.run(session, waiting=waiting)
        except (Invalid, NotFound) as refusal:  # `for_client` hides a fault's words altogether
            if call.tool.operation is diff or branch:  # these run git
                refusal.message = without_paths(refusal.message)
            raise

    def _check_branch(self, call: Call, holder: Holder, session: Session) -> None:
        """A branch is one of the server's repository, and may hold anyone's work."""
        if holder.role == "viewer":
            raise Forbidden("this token may only read")
        if holder.project not in (None, self._board.settings.project):
            raise Forbidden("the server's repository is not this project's; name the branch in deliverables")
        if holder.role != "worker" or call.task_id is None:
            return
        # Without review, the worker could complete its own submission, and that would queue the branch to land.
        if call.tool.operation is not submit or not read_task(session, call.task_id).needs_review:
            raise Forbidden(
                "over HTTP, a worker's branch needs review: if the task has review: false, set it with "
                "tam_task_update, then hand the branch in with tam_task_submit"
            )


def _listed_for(rights: Rights | None) -> list[Definition]:
    tools = [tool for tool in tool_list(rights or "leader") if rights or tool["annotations"]["readOnlyHint"]]
    for tool in tools:
        tool["inputSchema"]["properties"].pop("agent", None)
    return tools


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _batch_in(body: bytes) -> list[object]:
    """The messages of a batch. Empty for anything else, which the SDK then answers or refuses."""
    with suppress(ValueError, RecursionError):
        if body.lstrip().startswith(b"["):
            batch: list[object] = json.loads(body)
            if len(batch) > limits.BATCH_MESSAGES:
                raise Invalid(f"a batch has at most {limits.BATCH_MESSAGES} messages")
            return batch
    return []


async def _answer_batch(
    manager: StreamableHTTPSessionManager, batch: list[object], scope: Scope, receive: Receive
) -> Response:
    """Answer a batch one message at a time. Its revision requires batches, and the SDK takes none."""
    replies: list[bytes] = []

    async def keep(message: Message) -> None:
        if body := message.get("body"):
            replies.append(body)

    for message in batch:
        await manager.handle_request(scope, replaying(to_json(message).encode(), receive), keep)
    if not replies:
        return Response(status_code=202)
    return Response(b"[%b]" % b",".join(replies), media_type="application/json")
