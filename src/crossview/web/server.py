"""Listening on a port."""

import contextlib
import ipaddress
import os
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

import uvicorn

from crossview.errors import CrossviewError
from crossview.index.index import Index
from crossview.web.app import create_app


def run_server(
    index: Index,
    host: str,
    port: int,
    names: Sequence[str],
    train_config: Path | None,
    announce: Callable[[str], None],
    open_browser: bool,
) -> None:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = (
            os.strerror(error.errno).lower()
            if error.errno and error.errno > 0
            else "there is no such address"
        )
        raise CrossviewError(
            f"Cannot listen on {host}, port {port}: {cause}; try another --port or --host."
        ) from None
    listener.setsockopt(
        socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
    )  # or each small answer waits 40 ms
    bound, port = ipaddress.ip_address(listener.getsockname()[0]), listener.getsockname()[1]

    token = os.environ.get("CROSSVIEW_TOKEN") or None
    if (
        not bound.is_loopback or names
    ):  # a further name for loopback means a proxy, and so other machines
        token = token or secrets.token_urlsafe(24)
        names = [*names, host, socket.gethostname(), f"{socket.gethostname()}.local"]
    shown = (
        "localhost" if bound.is_unspecified else f"[{bound}]" if bound.version == 6 else str(bound)
    )
    address = f"http://{shown}:{port}/" + (f"?token={quote(token, safe='')}" if token else "")

    app = create_app(index, token, names, train_config)
    announce(address)
    if open_browser and (
        sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    ):
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    # No access log: it would hold the user's queries, and the token.
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=3)
    with listener, contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
