"""Who may ask. Binding to loopback is not enough: any site that the user has open can send requests there."""

import contextlib
import ipaddress
import re
import secrets
from collections.abc import Collection

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 50_000_000
MAX_JSON_BYTES = 1_000_000

_COOKIE = "crossview_token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, names: Collection[str]) -> None:
        self._app, self._token = app, token
        self._names = {"localhost", *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit, received = (
            MAX_UPLOAD_BYTES if scope["path"] == "/api/pictures" else MAX_JSON_BYTES,
            0,
        )

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:  # a body sent in chunks states no length
                raise HTTPException(413, _too_large(limit))
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._intercept(Request(scope), limit) or self._app
        return await answer(scope, receive_within_limit, send_with_headers)

    def _intercept(self, request: Request, limit: int) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return _refusal(403, "This server does not answer to that host name; see --allow-host.")
        is_foreign = headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        )
        is_embedded = headers.get("sec-fetch-site") in (
            "cross-site",
            "same-site",
        ) and path.startswith("/api/")
        if is_foreign or is_embedded:
            return _refusal(403, "Requests from other sites are refused.")
        if self._token:
            if request.method == "GET" and self._is_token(request.query_params.get("token")):
                welcome = RedirectResponse("/", 303)  # takes the token out of the address bar
                welcome.set_cookie(_COOKIE, self._token, httponly=True, samesite="lax")
                return welcome
            offered = (
                request.cookies.get(_COOKIE),
                headers.get("authorization", "").removeprefix("Bearer "),
            )
            if not any(map(self._is_token, offered)):
                return _refusal(
                    401, "Open the address with its token, as `crossview serve` printed it."
                )
        if int(headers.get("content-length") or 0) > limit:
            return _refusal(413, _too_large(limit))
        return None

    def _is_token(self, offered: str | None) -> bool:
        return bool(
            offered
            and self._token
            and secrets.compare_digest(offered.encode(), self._token.encode())
        )

    def _is_ours(self, host: str) -> bool:
        """A name could be an attacker's, pointed at us (DNS rebinding). A bare address cannot."""
        found = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", host)
        if not found:
            return False
        with contextlib.suppress(ValueError):
            return ipaddress.ip_address(found[1] or found[2]).is_loopback or self._token is not None
        return found[2] in self._names


def _too_large(limit: int) -> str:
    return f"That is more than the limit of {limit // 10**6} MB."


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
