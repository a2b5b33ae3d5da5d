"""Serve one page to this machine alone."""

import os
import signal
import socket
import warnings
import webbrowser
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from solara.server import settings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from mesa_tima.errors import TimaError

LOOPBACK = "127.0.0.1"
# Solara loads its app by module name, and finds it here.
page: Any = None


def own_pages_only(app: ASGIApp) -> ASGIApp:
    """Wrap an app so that it refuses requests from other sites' pages, or for other hosts.

    Binding to loopback does not stop another site, open in the same browser, from reading the page.
    """

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            own = f"http://{headers.get('host', '')}"
            if urlsplit(own).hostname not in (LOOPBACK, "localhost") or headers.get("origin", own) != own:
                refusal = PlainTextResponse(f"Open this page at {LOOPBACK} or localhost.", 403)
                answer = refusal if scope["type"] == "http" else WebSocketClose()
        await answer(scope, receive, send)

    return guarded


def serve(element: Any, port: int, open_browser: bool) -> None:
    """Serve a page on 127.0.0.1 until the process is interrupted.

    Args:
        element: The page, as `explorer` or `LivePage` returns it.
        port: Where to listen; 0 takes any free one.
        open_browser: Whether to open the page too.
    """
    global page
    page = element
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise TimaError(f"Port {port} cannot be used ({error}). Choose another with --port.") from None
    settings.main.mode = "production"
    warnings.filterwarnings("ignore", "Cookies with samesite")  # about embedding it in another site
    os.environ["SOLARA_APP"] = __name__
    from solara.server.starlette import app

    url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    print(f"The page is at {url}. Stop it with Ctrl+C.", flush=True)
    if open_browser:
        webbrowser.open(url)
    # Compressing each frame would take longer than sending it.
    config = uvicorn.Config(own_pages_only(app), log_level="error", ws_per_message_deflate=False)
    # Ctrl+C must end the process outright, or a tab that is playing would go on stepping as Python exits.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    uvicorn.Server(config).run([listener])
