"""Ask Prefect's server again, on behalf of its UI, when SQLite is busy.

Several routes, such as the one behind "Custom run", read and then write in one deferred
transaction. If another connection writes in between, SQLite refuses at once, whatever its timeout,
and the server rolls back and answers 503. Prefect's Python client asks again, but its UI does not.
"""

import asyncio
from http import HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send

PAUSES = (0.05, 0.1, 0.2, 0.3, 0.5, 0.5, 1, 1, 2, 2)  # seconds


def retrying(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        request: list[Message] = []
        for pause in PAUSES:
            if await _answered(app, scope, _replaying(request, receive), send):
                return None
            await asyncio.sleep(pause)
        return await app(scope, _replaying(request, receive), send)

    return answer


def _replaying(seen: list[Message], receive: Receive) -> Receive:
    """What earlier tries have read of the request, and then the rest."""
    waiting = [*seen]

    async def again() -> Message:
        if waiting:
            return waiting.pop(0)
        seen.append(await receive())
        return seen[-1]

    return again


async def _answered(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> bool:
    """Pass the answer on, unless it is a 503."""
    busy = False

    async def unless_busy(message: Message) -> None:
        nonlocal busy
        busy |= message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
        if not busy:
            await send(message)

    try:
        await app(dict(scope), receive, unless_busy)
    except Exception:  # Starlette raises an error again once its handler has answered
        if not busy:
            raise
    return not busy
