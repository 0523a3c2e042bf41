"""Who may talk to the app: only its own page, in a browser on this machine."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    # The browser then loads nothing from elsewhere, and runs no script but the app's own files.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REFUSAL = "This is not the app's address. Open the one that `obsval app` printed."


class Guard:
    """Admits a request whose path begins with the token, and whose Host and Origin are the app's.

    The token is in the path and not in a cookie, since a browser sends a cookie to every port of a host.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app = app
        self._token = token.encode()
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # the page opens none
        elif scope["type"] == "lifespan" or self._admits(scope):
            await self._app(scope, receive, send_with_headers)
        else:
            await PlainTextResponse(_REFUSAL, 403)(scope, receive, send_with_headers)

    def _admits(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        host = headers.get("host")
        token = scope["path"].removeprefix("/").partition("/")[0]
        return (
            host in self._hosts
            and headers.get("origin") in (None, f"http://{host}")
            and secrets.compare_digest(token.encode(errors="replace"), self._token)
        )
