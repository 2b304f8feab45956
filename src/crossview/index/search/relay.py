"""Lets a search from a shell be answered by a running `serve`, which has the model loaded already.

They talk over a socket in the user's own cache folder, which nobody else can reach or take over.
Nothing slow to import belongs here.
"""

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

_GREETING_S, _ANSWER_S = 0.5, 30


def ask_server(index: Path, **request: Any) -> list[Hit] | None:
    """The request holds arguments of `Index.search`. None if no server answers, or if it has only an error."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        if _address(index).exists():
            with socket.socket(socket.AF_UNIX) as line, line.makefile("rwb") as stream:
                line.settimeout(_GREETING_S)  # a suspended server still takes connections
                line.connect(str(_address(index)))
                stream.readline()
                line.settimeout(_ANSWER_S)
                line.sendall(json.dumps(request).encode() + b"\n")
                answer = json.loads(stream.readline())
                for warning in answer["warnings"]:
                    say(warning)
                return list(map(_hit, answer["hits"]))
    return None


@contextlib.contextmanager
def answering(
    index: Path, search: Callable[..., list[Hit]], warnings: Callable[[], list[str]]
) -> Iterator[None]:
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(
                CrossviewError, OSError, ValueError, TypeError
            ):  # the asker then tries by itself
                self.wfile.write(b"\n")
                hits = search(**json.loads(self.rfile.readline()))
                answer = {"hits": list(map(asdict, hits)), "warnings": warnings()}
                self.wfile.write(json.dumps(answer, default=str).encode() + b"\n")

    try:
        _address(index).unlink(missing_ok=True)
        server = socketserver.ThreadingUnixStreamServer(str(_address(index)), Handler)
    except (OSError, AttributeError):  # the path is too long for a socket, or this is Windows
        yield
        return
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
    with server:
        try:
            yield
        finally:
            server.shutdown()
            _address(index).unlink(missing_ok=True)


def _address(index: Path) -> Path:
    return cache_folder("servers") / digest(index)


def _hit(fields: dict[str, Any]) -> Hit:
    fields.update(
        path=Path(fields["path"]),
        copies=tuple(map(Path, fields["copies"])),
        moments=tuple(Moment(**moment) for moment in fields["moments"]),
        taken_at=datetime.fromisoformat(fields["taken_at"]),
    )
    return Hit(**fields)
