"""Lets a search from a shell be answered by a running `serve`, which has the model loaded already.

They talk over a socket in the user's own cache folder, which nobody else can reach or take over.
The server greets with an empty line. Then the request and the answer are a line of JSON each.

Nothing slow to import belongs here.
"""

import base64
import contextlib
import json
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from crossview.errors import CrossviewError
from crossview.hits import Hit, Moment
from crossview.progress import say
from crossview.storage import cache_folder, digest

_GREETING_TIMEOUT_S = 0.5
_ANSWER_TIMEOUT_S = 30
_SHUTDOWN_POLL_S = 0.1


def understanding_note(
    understand: Callable[[str], Any], text: str | None, literal: bool
) -> str | None:
    """Return the line that says how a query was read, if a date or a place was found in it."""
    if literal or text is None or not any(character.isalnum() for character in text):
        return None
    understanding = understand(text)
    return f"Searching for: {understanding}" if understanding.narrows else None


def ask_server(index: Path, is_first: bool = True, **request: Any) -> list[Hit] | None:
    """Have the index's server run `Index.search` with these arguments, and print its warnings.

    Return None if no server answers, or if the search fails there or finds nothing. A search that
    is repeated for a closer look is not the first, and prints no warning again.
    """
    try:
        address = _address(index)
        if not address.exists():
            return None
        answer = _exchange(address, request)
        if not answer["hits"]:
            return None
        for warning in answer["warnings"] if is_first else ():
            say(warning)
        return [_hit_from_json(fields) for fields in answer["hits"]]
    except (OSError, ValueError, TypeError):
        return None


def ask_for_thumbnails(index: Path, hits: list[Hit]) -> list[bytes] | None:
    """Have the index's server run `Index.thumbnails`. Return None if no server answers."""
    try:
        address = _address(index)
        if not address.exists():
            return None
        answer = _exchange(address, {"thumbnails_of": [asdict(hit) for hit in hits]})
        return [base64.b64decode(jpeg) for jpeg in answer]
    except (OSError, ValueError, TypeError):
        return None


def _exchange(address: Path, request: dict[str, Any]) -> Any:
    """Send a request, and return the answer."""
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rwb") as stream:
        # A suspended server still takes connections, so only its greeting shows that it is awake.
        connection.settimeout(_GREETING_TIMEOUT_S)
        connection.connect(str(address))
        stream.readline()

        connection.settimeout(_ANSWER_TIMEOUT_S)
        connection.sendall(json.dumps(request, default=str).encode() + b"\n")
        return json.loads(stream.readline())


def _hit_from_json(fields: dict[str, Any]) -> Hit:
    fields["path"] = Path(fields["path"])
    fields["copies"] = tuple(Path(copy) for copy in fields["copies"])
    fields["moments"] = tuple(Moment(**moment) for moment in fields["moments"])
    fields["people"] = tuple(fields["people"])
    fields["keywords"] = tuple(fields["keywords"])
    for name in ("taken_at", "modified_at"):
        if fields[name] is not None:
            fields[name] = datetime.fromisoformat(fields[name])
    return Hit(**fields)


@contextlib.contextmanager
def answering(
    index: Path,
    search: Callable[..., list[Hit]],
    warnings: Callable[[dict[str, Any]], list[str]],
    thumbnails: Callable[[list[Hit]], list[bytes]],
) -> Iterator[None]:
    """Answer `ask_server` for this index while the block runs, where the system allows it.

    `search` takes a request's arguments, and `warnings` returns what its asker should print.
    `thumbnails` answers `ask_for_thumbnails`.
    """

    def answer_to(request: dict[str, Any]) -> Any:
        if "thumbnails_of" in request:
            hits = [_hit_from_json(fields) for fields in request["thumbnails_of"]]
            return [base64.b64encode(jpeg).decode() for jpeg in thumbnails(hits)]
        hits = search(**request)
        return {"hits": [asdict(hit) for hit in hits], "warnings": warnings(request)}

    class SearchHandler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            # After an error the asker gets no answer, and then searches by itself.
            with contextlib.suppress(CrossviewError, OSError, ValueError, TypeError):
                self.wfile.write(b"\n")
                answer = answer_to(json.loads(self.rfile.readline()))
                self.wfile.write(json.dumps(answer, default=str).encode() + b"\n")

    server = _listen(index, SearchHandler)
    if server is None:
        yield
        return
    threading.Thread(target=server.serve_forever, args=[_SHUTDOWN_POLL_S], daemon=True).start()
    with server:
        try:
            yield
        finally:
            server.shutdown()
            _address(index).unlink(missing_ok=True)


def _listen(
    index: Path, handler: type[socketserver.BaseRequestHandler]
) -> socketserver.BaseServer | None:
    """Return a server on the index's socket, or None if there can be no such socket."""
    try:
        address = _address(index)
        address.unlink(missing_ok=True)
        server = socketserver.ThreadingUnixStreamServer(str(address), handler)
    except (OSError, AttributeError):  # the path is too long for a socket, or this is Windows
        return None
    server.daemon_threads = True
    return server


def _address(index: Path) -> Path:
    return cache_folder("servers") / digest(index)
