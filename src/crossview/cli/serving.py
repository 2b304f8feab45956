"""The command that serves the page."""

from pathlib import Path
from typing import Annotated

from typer import Option

import crossview
from crossview.cli.options import IndexFolder
from crossview.cli.output import note


def serve(
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="0 takes any free one.")
    ] = 8437,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any address but loopback needs a token.")
    ] = "127.0.0.1",
    names: Annotated[
        list[str] | None,
        Option("--allow-host", metavar="NAME", help="A further name to answer to."),
    ] = None,
    browser: Annotated[
        bool, Option("--open/--no-open", help="Open the page in your browser.")
    ] = True,
    train_config: Annotated[
        Path | None, Option(metavar="FILE", help="Settings for training from the page.")
    ] = None,
    index_folder: IndexFolder = None,
) -> None:
    """Browse, search, play and teach in a web page."""
    from crossview.web.server import run_server

    def announce(address: str) -> None:
        note(f"crossview is at {address} (Ctrl-C stops it)")

    run_server(
        crossview.Index(index_folder), host, port, names or [], train_config, announce, browser
    )
