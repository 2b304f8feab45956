"""Listen on a port, choose the token, and run the application until Ctrl-C."""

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

_TOKEN_BYTES = 24
# A search may repeat `without` and `under`. Past this, the connection is dropped with no sentence.
_MAX_ADDRESS_BYTES = 8_000_000
_SHUTDOWN_TIMEOUT_S = 3


def run_server(
    index: Index,
    host: str,
    port: int,
    host_names: Sequence[str],
    train_config: Path | None,
    announce: Callable[[str], None],
    open_browser: bool,
) -> None:
    """Serve an index until the user stops it.

    host_names: further names to answer to, such as that of a proxy.
    announce: is called with the page's address, once the port takes connections.
    """
    listener = _listen(host, port)
    bound_host, bound_port = listener.getsockname()[:2]
    bound_address = ipaddress.ip_address(bound_host)

    token = os.environ.get("CROSSVIEW_TOKEN") or None
    # A further name for loopback means a proxy, and so other machines.
    others_can_reach_it = not bound_address.is_loopback or bool(host_names)
    if others_can_reach_it:
        if token is None:
            token = secrets.token_urlsafe(_TOKEN_BYTES)
        machine_name = socket.gethostname()
        host_names = [*host_names, host, machine_name, f"{machine_name}.local"]

    app = create_app(index, token, host_names, train_config)
    url = _page_url(bound_address, bound_port, token)
    announce(url)
    if open_browser and _has_display():
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,  # it would hold the user's queries, and the token
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
        h11_max_incomplete_event_size=_MAX_ADDRESS_BYTES,
    )
    with listener, contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = _why_cannot_listen(error)
        raise CrossviewError(
            f"Cannot listen on {host}, port {port}: {cause}; try another --port or --host."
        ) from None
    # Without this, each small answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _why_cannot_listen(error: OSError) -> str:
    if error.errno is None or error.errno <= 0:  # looking up the name failed
        return "there is no such address"
    return os.strerror(error.errno).lower()


def _page_url(
    address: ipaddress.IPv4Address | ipaddress.IPv6Address, port: int, token: str | None
) -> str:
    if address.is_unspecified:
        host = "localhost"
    elif address.version == 6:
        host = f"[{address}]"
    else:
        host = str(address)
    url = f"http://{host}:{port}/"
    if token:
        url += f"?token={quote(token, safe='')}"
    return url


def _has_display() -> bool:
    """Tell whether a browser can open a window. Without one, a text browser takes the terminal."""
    if sys.platform != "linux":
        return True
    return "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
