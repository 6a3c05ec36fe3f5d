"""Refuses a request before its body is parsed: for its Host, its token or its size."""

import hmac
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
        refusal, body, more = self._refusal(Headers(scope=scope), scope["path"]), b"", True
        while more and not refusal:  # a chunked body states no length
            message = await receive()
            body, more = body + message.get("body", b""), message.get("more_body", False)
            refusal = _too_large(len(body))
        if refusal:
            return await JSONResponse({"detail": refusal[1]}, refusal[0])(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)

    def _refusal(self, headers: Headers, path: str) -> tuple[int, str] | None:
        host = headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdigit() else host) not in self._hosts:
            return 400, "This Host is not served. Start the server with --allow-host to add it."
        given = headers.get("authorization", "").encode("latin-1")
        needs_token = self._token and path not in OPEN_PATHS
        if needs_token and not hmac.compare_digest(given, f"Bearer {self._token}".encode()):
            return 401, "Send the token, as `Authorization: Bearer TOKEN`."
        length = headers.get("content-length", "")
        return _too_large(int(length)) if length.isdigit() else None


def _too_large(size: int) -> tuple[int, str] | None:
    return (413, f"A request may have up to {MAX_BYTES:,} bytes.") if size > MAX_BYTES else None
