"""The view that each browser last had, so that a reload loses neither an upload nor what was typed.

A browser is known by a random cookie. Its view stays in the server's memory, and never reaches the disk.
"""

import re
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from compcate.dashboard.runtime.view import View

COOKIE = "compcate-browser"
KEPT_FOR = 15 * 60  # seconds after the last tab closes: time to reopen it, but not for the room's next class
ROOM = 1_000_000_000  # bytes of uploads, in all, of browsers that have no tab open

_TOKEN = re.compile(r"[0-9a-f]{64}")


def token_in(cookies: Mapping[str, str]) -> str | None:
    token = cookies.get(COOKIE)
    return token if isinstance(token, str) and _TOKEN.fullmatch(token) else None


class GiveCookie:
    """Middleware. Only a page's own response sets the cookie, since a proxy may share scripts between visitors."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope) if scope["type"] == "http" else None
        if request is None or "text/html" not in request.headers.get("accept", "") or token_in(request.cookies):
            return await self._app(scope, receive, send)

        async def with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers, secure = MutableHeaders(scope=message), "; Secure" * (scope["scheme"] == "https")
                headers.append(
                    "set-cookie", f"{COOKIE}={secrets.token_hex(32)}; Path=/; HttpOnly; SameSite=Lax{secure}"
                )
                headers["cache-control"] = "private, no-cache"
            await send(message)

        await self._app(scope, receive, with_cookie)


@dataclass
class _Browser:
    view: View = field(default_factory=View)
    tabs: set[str] = field(default_factory=set)
    seen: float = field(default_factory=time.monotonic)


class Browsers:
    def __init__(self, is_open: Callable[[str], bool], kept_for: float = KEPT_FOR, room: int = ROOM) -> None:
        self._is_open, self._kept_for, self._room = is_open, kept_for, room
        self._browsers: dict[str, _Browser] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._forget_in_time, name="compcate-browsers", daemon=True).start()

    def update(self, token: str, tab: str, changes: Mapping[str, object]) -> View:
        """Only a tab's changes are taken, so that a second tab does not undo the first's."""
        with self._lock:
            browser = self._browsers.setdefault(token, _Browser())
            browser.view, browser.seen = browser.view.updated(changes), time.monotonic()
            browser.tabs.add(tab)
            return browser.view

    def forget_absent(self) -> None:
        with self._lock:
            now, room = time.monotonic(), self._room
            for token, browser in sorted(self._browsers.items(), key=lambda item: -item[1].seen):
                if any(map(self._is_open, browser.tabs)):
                    browser.seen = now
                    continue
                room -= sum(len(file.content) for name in browser.view if (file := browser.view.file(name)))
                if room < 0 or now - browser.seen >= self._kept_for:
                    del self._browsers[token]

    def close(self) -> None:
        self._closed.set()

    def _forget_in_time(self) -> None:
        while not self._closed.wait(10):
            self.forget_absent()
