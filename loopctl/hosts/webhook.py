"""GitHub's webhook deliveries: checked, stored, and only then acknowledged."""

import hashlib
import hmac
import re
import socket
from collections.abc import Callable
from urllib.parse import parse_qs

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from loopctl.errors import UsageError
from loopctl.firing import Occurrence
from loopctl.triggers.github import github_event

MAX_BYTES = 5_000_000


def serve_webhooks(listener: socket.socket, secret: str, store: Callable[[Occurrence], bool]) -> None:
    async def deliver(request: Request) -> PlainTextResponse:
        if not (signature := request.headers.get("x-hub-signature-256")):
            raise HTTPException(401, "The delivery is not signed.")
        body = await _body(request)
        expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        if not hmac.compare_digest(signature.encode(), expected.encode()):
            raise HTTPException(401, "The signature is wrong.")
        kind, delivery = (request.headers.get(f"x-github-{name}", "") for name in ("event", "delivery"))
        if not (re.fullmatch("[a-z0-9_]{1,60}", kind) and re.fullmatch(r"[\w.:-]{1,100}", delivery)):
            raise HTTPException(400, "X-GitHub-Event and X-GitHub-Delivery are needed.")
        if body.startswith(b"payload="):  # GitHub's default content type is a form
            body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
        try:
            event = github_event(kind, delivery, body)
        except UsageError as error:
            raise HTTPException(400, str(error)) from None
        is_new = await run_in_threadpool(store, event)
        return PlainTextResponse("Stored.", 202) if is_new else PlainTextResponse("Stored already.")

    app = Starlette(routes=[Route("/{path:path}", deliver, methods=["POST"])])
    config = uvicorn.Config(
        app,
        log_level="error",
        lifespan="off",
        server_header=False,
        limit_concurrency=100,
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(config).run([listener])


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"A delivery may be {MAX_BYTES // 1_000_000} MB at most.")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BYTES:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400) from None
    return bytes(body)
