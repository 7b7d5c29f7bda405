"""The routes of `gaps play --web`, the games that it holds, and whom it answers."""

import secrets
from collections import OrderedDict
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gaps_env import Game, InputError
from gaps_env.records import MAX_RECORD_BYTES, read_game

from ..dealer import Dealer
from ..session import Session
from ..words import printable
from .commands import obey
from .views import session_view

MAX_GAMES = 64
MAX_COMMAND_BYTES = 1024

_STATIC = Path(__file__).with_name("static")
# The system's own table may call a script plain text, which browsers will not run.
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {path.name: path for path in _STATIC.iterdir() if path.suffix in _TYPES}


def make_app(
    new_session: Callable[[], Session], agent_name: str, hosts: Sequence[str]
) -> Starlette:
    """Each tab gets a `new_session`. A request must be addressed to one of `hosts`."""
    games = _Games(new_session, printable(agent_name))
    return Starlette(
        routes=[
            Route("/", _send_file),
            Route("/games", games.start, methods=["POST"]),
            Route("/games/{id}", games.command, methods=["POST"], max_body_size=MAX_COMMAND_BYTES),
            Route("/games/{id}/open", games.open, methods=["POST"]),
            Route("/static/{name}", _send_file),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False),
            Middleware(OwnOriginMiddleware),
        ],
        exception_handlers={InputError: _refuse, ClientDisconnect: _refuse},
        max_body_size=MAX_RECORD_BYTES,
    )


class _Games:
    """Sessions are only touched on the event loop, so they need no locks."""

    def __init__(self, new_session: Callable[[], Session], agent_name: str) -> None:
        self._new_session, self._agent_name = new_session, agent_name
        self._sessions: OrderedDict[str, Session] = OrderedDict()  # the longest idle comes first

    async def start(self, request: Request) -> Response:
        """A tab whose game was dropped sends its record, and so loses nothing."""
        session, key = self._new_session(), secrets.token_urlsafe(16)
        if await request.body():
            session.open(await _read_upload(request, session.dealer))
        self._sessions[key] = session
        if len(self._sessions) > MAX_GAMES:
            self._sessions.popitem(last=False)
        return self._show(key, session)

    async def command(self, request: Request) -> Response:
        key, session = self._find(request)
        obey(session, await request.body())
        return self._show(key, session)

    async def open(self, request: Request) -> Response:
        key, session = self._find(request)
        session.switch_to(await _read_upload(request, session.dealer))
        return self._show(key, session)

    def _find(self, request: Request) -> tuple[str, Session]:
        key = request.path_params["id"]
        if key not in self._sessions:
            raise HTTPException(404, f"no such game; the server holds the last {MAX_GAMES} in use")
        self._sessions.move_to_end(key)
        return key, self._sessions[key]

    def _show(self, key: str, session: Session) -> Response:
        session.update()
        view = session_view(session) | {"id": key, "agent": self._agent_name}
        return Response(msgspec.json.encode(view), media_type="application/json")


async def _send_file(request: Request) -> Response:
    path = _FILES.get(request.path_params.get("name", "play.html"))
    if path is None:
        raise HTTPException(404)
    return FileResponse(path, media_type=_TYPES[path.suffix])


async def _read_upload(request: Request, dealer: Dealer) -> Game:
    raw = await request.body()
    return await run_in_threadpool(read_game, raw, dealer.rules, stop_loops=dealer.stop_loops)


def _refuse(request: Request, error: Exception) -> Response:
    return PlainTextResponse(printable(error), 400)


_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",  # or an upgrade would meet the last release's scripts
}


class OwnOriginMiddleware:
    """Keeps other sites' pages away from the server. CORS would only hide its answers from them.

    It is plain ASGI, because `BaseHTTPMiddleware` turns the refusal of a large body into a crash.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and _is_foreign(Headers(scope=scope)):
            app = PlainTextResponse("requests from other origins are refused", 403)
        await app(scope, receive, send_with_headers)


def _is_foreign(headers: Headers) -> bool:
    host = headers.get("host")
    return headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
