"""Keeping other sites' pages away from the server. CORS would only hide its answers from them."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",  # or an upgrade would meet the last release's scripts
}


class OwnOriginMiddleware:
    """Plain ASGI, because `BaseHTTPMiddleware` turns the refusal of a large body into a crash."""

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
