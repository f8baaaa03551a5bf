"""Keeps other sites out. A browser lets any page send requests to loopback, and a site can point its name there."""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OWN_NAMES = ("127.0.0.1", "localhost")
_LONGEST_BODY = 100_000
_ALWAYS = {
    "content-security-policy": "frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    """A write must bring the `token`, which only the viewer's own pages hold."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_ALWAYS)
            await send(message)

        objection = self._objection(scope["method"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (PlainTextResponse(objection, 403) if objection else self._app)(scope, receive, send_guarded)

    def _objection(self, method: str, headers: Headers) -> str | None:
        host = headers.get("host", "")
        name, _, port = host.lower().partition(":")
        if name not in _OWN_NAMES or not (port or "80").isdecimal():
            return f"The viewer answers only to {' and '.join(_OWN_NAMES)}."
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        if method in ("GET", "HEAD"):
            return (
                "Another site may only link here."
                if is_foreign and headers.get("sec-fetch-dest") != "document"
                else None
            )
        has_token = compare_digest(headers.get("x-scoregate-token", "").encode(), self._token.encode())
        if is_foreign or headers.get("origin") != f"http://{host}" or not has_token:
            return "The viewer takes writes only from its own pages. If it was restarted, reload this one."
        length = headers.get("content-length", "")
        return None if length.isdecimal() and int(length[:20]) <= _LONGEST_BODY else "That is too long."
