"""What every request passes first: its Host and Origin, its token, and the size of its body."""

import re
import time
from contextlib import ExitStack
from functools import lru_cache
from http import HTTPStatus
from importlib.resources import files
from typing import cast
from urllib.parse import parse_qs

from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tam.errors import Forbidden, Invalid, NotFound, TamError
from tam.server import limits
from tam.server.address import Address
from tam.server.board import Board, Quota
from tam.server.connections import Connection
from tam.service.access import Holder, digest_of, new_token
from tam.text import MESSAGE_BYTES

_FORM_BYTES = 1000
_HALF = 22  # of a token's 43 random characters
_SOCKET = re.compile(r"/ws(/(?P<half>[\w-]+))?")
_COOKIE_SECONDS = 30 * 86_400
_STATUS_OF_CODE = {"invalid": 400, "missing_project": 400, "forbidden": 403, "not_found": 404, "conflict": 409}
_HEADERS = {
    # xterm.js writes its own style elements.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_RAW_HEADERS = [(name.lower().encode(), value.encode()) for name, value in _HEADERS.items()]


class Unauthenticated(TamError):
    code = "unauthenticated"


class TooLarge(Invalid):
    """A body past its limit."""


def holder_of(scope: Scope) -> Holder:
    """Who sent a request that the gate let in."""
    return cast(Holder, scope["state"]["holder"])


class Gate:
    """ASGI middleware that lets in only the holders of tokens, and turns errors into responses."""

    def __init__(self, app: ASGIApp, board: Board, address: Address, owner: Holder) -> None:
        self._app, self._board, self._address, self._owner = app, board, address, owner
        # The printed link may end up in a log, so it expires. The cookie that it is exchanged for is never printed.
        self._link_token, self._owner_token = new_token(), new_token()
        self._owner_digest = digest_of(self._owner_token)
        self._link_expires = time.time() + limits.LINK_SECONDS
        self._admits = lru_cache(32)(address.admits)  # each client repeats the same two headers
        self._cookie = f"tam_{address.port}"  # browsers share cookies between the ports of a host
        self._bodies = Quota("bytes of requests", 4 * limits.BODY_BYTES_A_TOKEN, limits.BODY_BYTES_A_TOKEN)

    @property
    def link(self) -> str:
        return f"{self._address.origin}/?token={self._link_token}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            started = True
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_RAW_HEADERS]
            await send(message)

        try:
            await self._admit(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:  # noqa: BLE001 - one request must not print a traceback
            shown = self._board.for_client(error)
            if not started:
                await _refusal(shown, scope)(scope, receive, send_with_headers)
        return None

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, connection = HTTPConnection(scope), Connection.of(scope)
        if not self._admits(request.headers.get("host", ""), request.headers.get("origin")):
            raise Forbidden("this Host or Origin is not the server's; `tam serve --url` names its address")
        is_http = scope["type"] == "http"
        if is_http and scope["path"] == "/" and (scope["method"] == "POST" or "token" in request.query_params):
            return await (await self._sign_in(Request(scope, receive)))(scope, receive, send)
        is_page = is_http and (scope["path"] == "/" or scope["path"].startswith("/static/"))
        holder = scope["state"]["holder"] = await self._holder(self._digest_shown(request, is_page))
        if not is_http and not _SOCKET.fullmatch(scope["path"]):
            raise NotFound("the only WebSocket is /ws")
        connection.identified()
        try:
            with ExitStack() as held:
                if is_http and not is_page:
                    connection.end_in(limits.BODY_SECONDS)
                    body = scope["state"]["body"] = await self._body(Request(scope, receive), holder, held)
                    receive = replaying(body, receive)
                if is_http:
                    connection.end_in(limits.REPLY_SECONDS)
                return await self._app(scope, receive, send)
        finally:
            connection.end_in(limits.IDLE_SECONDS if is_http else 1)

    def _digest_shown(self, request: HTTPConnection, is_page: bool) -> str | None:
        """The digest of the token that a request shows. Comparing digests takes no time that tells of the token."""
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return digest_of(bearer.strip())
        first_half, _, digest = request.cookies.get(self._cookie, "").partition(".")
        if is_page:  # it holds nothing of the board, but it keeps any half that it is given, in place of the last
            half = request.query_params.get("half")
            return digest_of(first_half + half) if half else digest
        socket = _SOCKET.fullmatch(request.scope["path"])
        return digest_of(first_half + socket["half"]) if socket and socket["half"] else None

    async def _holder(self, digest: str | None) -> Holder:
        holder = self._owner if digest == self._owner_digest else digest and await self._board.holder(digest)
        if not holder:
            raise Unauthenticated("this needs a live token, as `Authorization: Bearer TOKEN`; see `tam token add`")
        return holder

    async def _sign_in(self, request: Request) -> Response:
        """Give a browser its token, from a link or the form, in two halves.

        Browsers send a cookie to every port of a host, so the cookie has one half, and the digest that gets the page.
        The page keeps the other half in storage that only this port can read, and adds it to open its WebSocket.
        """
        form = b""
        async for chunk in request.stream():
            if len(form := form + chunk) > _FORM_BYTES:
                raise Unauthenticated("that is not a token")
        typed = parse_qs(form.decode("latin-1")).get("token", [""])[0]
        token = request.query_params.get("token", typed).strip()
        if digest_of(token) == digest_of(self._link_token) and time.time() < self._link_expires:
            token = self._owner_token
        await self._holder(digest := digest_of(token))
        response = RedirectResponse(f"/?half={token[-_HALF:]}", HTTPStatus.SEE_OTHER)
        cookie = f"{token[:-_HALF]}.{digest}"
        secure = self._address.origin.scheme == "https"
        response.set_cookie(self._cookie, cookie, _COOKIE_SECONDS, secure=secure, httponly=True, samesite="lax")
        return response

    async def _body(self, request: Request, holder: Holder, held: ExitStack) -> bytes:
        too_large = TooLarge(f"the body is longer than the limit of {MESSAGE_BYTES >> 20} MiB")
        if int(request.headers.get("content-length", 0)) > MESSAGE_BYTES:
            raise too_large
        body, counted = bytearray(), 0
        async for chunk in request.stream():
            body += chunk
            if len(body) > MESSAGE_BYTES:
                raise too_large
            if len(body) - counted >= 1 << 16:
                held.enter_context(self._bodies.taken(holder, len(body) - counted))
                counted = len(body)
        return bytes(body)


def replaying(body: bytes, receive: Receive) -> Receive:
    """A `receive` that gives this body, and after it whatever the client does next."""
    pending = [body]

    async def replay() -> Message:
        return {"type": "http.request", "body": pending.pop()} if pending else await receive()

    return replay


def _refusal(error: TamError, scope: Scope) -> Response:
    # What is left of a refused request is not read, so the connection cannot be used again.
    headers = {"Connection": "close"}
    if isinstance(error, Unauthenticated):
        status, headers["WWW-Authenticate"] = 401, 'Bearer realm="tam"'
        if scope["path"] == "/":
            return HTMLResponse(files(__package__).joinpath("static/sign-in.html").read_bytes(), status, headers)
    elif error.details.get("retryable"):
        status, headers["Retry-After"] = 503, "1"
    else:
        status = 413 if isinstance(error, TooLarge) else _STATUS_OF_CODE.get(error.code, 500)
    return JSONResponse({"error": error.as_data()}, status, headers)
