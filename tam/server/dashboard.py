"""The dashboard in a browser: textual-serve's terminal page, joined by a WebSocket to a process for each tab.

The process speaks Textual's web protocol: packets of a kind (D for data, M for JSON), a length and a payload.
"""

import asyncio
import json
import os
import pickle
from collections.abc import Sequence
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket, WebSocketDisconnect

from tam.errors import Unavailable
from tam.server import limits
from tam.server.board import Board, LimitReached, Quota
from tam.server.gate import holder_of
from tam.server.tab import Tab
from tam.service.access import Holder
from tam.text import to_json

_READY = b"__GANGLION__\n"
_LARGEST_SCREEN = (500, 200)
_TOKEN_CHECK_SECONDS = 0.2
_QUIT_SECONDS = 2
_TEXTUAL = {"TEXTUAL_DRIVER": "textual.drivers.web_driver:WebDriver", "TEXTUAL_COLOR_SYSTEM": "truecolor"}


class _Ended(Exception):
    """One end of a tab has gone, or its token has."""


class Dashboards:
    """Serves the page, and runs `command` for each tab that connects."""

    def __init__(self, board: Board, command: Sequence[str]) -> None:
        self._board, self._command = board, command
        self._tabs = Quota("browser tabs", limits.TABS, limits.TABS_A_TOKEN)

    def routes(self) -> list[BaseRoute]:
        files = StaticFiles(packages=[("tam.server", "static"), ("textual_serve", "static")])

        async def page(request: Request) -> Response:
            return await files.get_response("index.html", request.scope)

        sockets = [WebSocketRoute(path, self._connect) for path in ("/ws", "/ws/{half}")]
        return [Route("/", page), *sockets, Mount("/static", files)]

    async def _connect(self, socket: WebSocket) -> None:
        holder = holder_of(socket.scope)
        await socket.accept()
        reason = ""
        try:
            with self._tabs.taken(holder):
                await self._run(socket, holder)
        except LimitReached as crowded:
            reason = crowded.message
        with suppress(WebSocketDisconnect, RuntimeError, TimeoutError):  # the browser closed it first
            await asyncio.wait_for(socket.close(1013 if reason else 1000, reason), _QUIT_SECONDS)

    async def _run(self, socket: WebSocket, holder: Holder) -> None:
        width, height = _screen(socket.query_params.get("width"), socket.query_params.get("height"))
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("TEXTUAL", "NO_COLOR"))
        }
        process = await asyncio.create_subprocess_exec(
            *self._command,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=environment | _TEXTUAL | {"COLUMNS": str(width), "ROWS": str(height)},
        )
        assert process.stdin and process.stdout
        try:
            tab = Tab(holder.settings_from(self._board.settings), holder.at_dashboard(), os.getpid())
            process.stdin.write(_packet(b"", pickle.dumps(tab)))
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(_show(process.stdout, socket))
                tasks.create_task(self._type(socket, process.stdin, holder))
                tasks.create_task(self._watch_token(holder))
        except* (_Ended, WebSocketDisconnect, ConnectionError, EOFError, TimeoutError, ValueError, RecursionError):
            pass
        finally:
            # A transaction that this cuts short is rolled back, and the dashboard has nothing else to save.
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _type(self, socket: WebSocket, keyboard: asyncio.StreamWriter, holder: Holder) -> None:
        """Pass on the browser's keys, clicks and size, and nothing else."""
        while text := (await socket.receive()).get("text"):
            match json.loads(text):
                case ["stdin", str(keys)]:
                    await self._require_token(holder)
                    keyboard.write(_packet(b"D", keys.encode(errors="replace")))
                case ["resize", {"width": width, "height": height}]:
                    width, height = _screen(width, height)
                    keyboard.write(
                        _packet(b"M", to_json({"type": "resize", "width": width, "height": height}).encode())
                    )
                case ["focus" | "blur" as change]:
                    keyboard.write(_packet(b"M", to_json({"type": change}).encode()))
            await asyncio.wait_for(keyboard.drain(), limits.TAB_STALL_SECONDS)
        raise _Ended

    async def _watch_token(self, holder: Holder) -> None:
        while True:
            await asyncio.sleep(_TOKEN_CHECK_SECONDS)
            await self._require_token(holder)

    async def _require_token(self, holder: Holder) -> None:
        with suppress(Unavailable):  # the dashboard cannot reach the database either, and says so
            if holder.digest and not await self._board.holder(holder.digest):
                raise _Ended


async def _show(screen: asyncio.StreamReader, socket: WebSocket) -> None:
    """Pass on what the dashboard draws. Its offers of files and links are dropped."""
    await screen.readuntil(_READY)
    while True:
        header = await screen.readexactly(5)
        payload = await screen.readexactly(int.from_bytes(header[1:]))
        if header.startswith(b"D"):
            async with asyncio.timeout(limits.TAB_STALL_SECONDS):
                await socket.send_bytes(payload)


def _packet(kind: bytes, payload: bytes) -> bytes:
    return kind + len(payload).to_bytes(4) + payload


def _screen(width: object, height: object) -> tuple[int, int]:
    """The size that a browser asked for, within bounds."""

    def cells(asked: object, usual: int, most: int) -> int:
        return max(1, min(int(str(asked)[:9]), most)) if str(asked).isdecimal() else usual

    return cells(width, 80, _LARGEST_SCREEN[0]), cells(height, 24, _LARGEST_SCREEN[1])
