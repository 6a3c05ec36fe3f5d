"""Refuses a request before its body is parsed: for its Host, its token or its size."""

import hmac
import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cfx.errors import CfxError
from cfx.service.requests import MAX_BYTES

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
OPEN_PATHS = ("/", "/health", "/openapi.json")  # they show nothing of the model or its data


class Guard:
    def __init__(self, app: ASGIApp, hosts: Collection[str], token: str | None) -> None:
        self.app, self._token = app, token
        self._hosts = {host.lower() for host in (*LOOPBACK, *hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        path = scope["path"].removeprefix(scope.get("root_path", ""))  # under which it is mounted
        refusal, body, more = self._refusal(headers, path or "/"), b"", True
        while more and not refusal:  # a chunked body states no length
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body, more = body + message.get("body", b""), message.get("more_body", False)
            refusal = _too_large(len(body))
        if refusal:
            return await refusal(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)

    def _refusal(self, headers: Headers, path: str) -> JSONResponse | None:
        host = headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdigit() else host) not in self._hosts:
            detail = "This Host is not served. Start the server with --allow-host to add it."
            return JSONResponse({"detail": detail}, 400)
        if (
            self._token
            and path not in OPEN_PATHS
            and (refusal := _unless_borne(self._token, headers))
        ):
            return refusal
        length = headers.get("content-length", "")
        return _too_large(int(length)) if length.isdigit() else None


def checked_token(token: str | None) -> str | None:
    if token and not re.fullmatch(r"[!-~]+", token):
        raise CfxError(
            "No client could send this token: it must be ASCII, without spaces or line ends."
        )
    return token


def _unless_borne(token: str, headers: Headers) -> JSONResponse | None:
    """As RFC 6750 has it: the scheme in any case, and a challenge that names a wrong token."""
    scheme, _, given = headers.get("authorization", "").strip().partition(" ")
    bears_one = scheme.lower() == "bearer"
    if bears_one and hmac.compare_digest(given.lstrip().encode("latin-1"), token.encode()):
        return None
    challenge = 'Bearer realm="cfx"' + (', error="invalid_token"' if bears_one else "")
    detail = "Send the token, as `Authorization: Bearer TOKEN`."
    return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": challenge})


def _too_large(size: int) -> JSONResponse | None:
    detail = f"A request may have up to {MAX_BYTES:,} bytes."
    return JSONResponse({"detail": detail}, 413) if size > MAX_BYTES else None
