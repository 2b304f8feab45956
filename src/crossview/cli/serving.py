"""The command that serves the page and the HTTP API."""

from pathlib import Path
from typing import Annotated

from typer import Option

import crossview
from crossview.cli.options import IndexFolder
from crossview.cli.output import note

Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free one.")]
Host = Annotated[str, Option(metavar="ADDRESS", help="Any address but loopback needs a token.")]
HostNames = Annotated[
    list[str] | None,
    Option("--allow-host", metavar="NAME", help="A further name to answer to."),
]
OpenBrowser = Annotated[bool, Option("--open/--no-open", help="Open the page in your browser.")]
TrainConfig = Annotated[
    Path | None,
    Option(metavar="FILE", help="Settings for training from the page."),
]


def serve(
    port: Port = 8437,
    host: Host = "127.0.0.1",
    host_names: HostNames = None,
    open_browser: OpenBrowser = True,
    train_config: TrainConfig = None,
    index_folder: IndexFolder = None,
) -> None:
    """Browse, search, play and teach in a web page."""
    from crossview.web.server import run_server

    run_server(
        crossview.Index(index_folder),
        host=host,
        port=port,
        host_names=host_names or [],
        train_config=train_config,
        announce=_announce,
        open_browser=open_browser,
    )


def _announce(url: str) -> None:
    note(f"crossview is at {url} (Ctrl-C stops it)")
