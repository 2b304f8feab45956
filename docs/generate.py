"""Writes commands.md and http.md from the code's own help: python docs/generate.py"""

from pathlib import Path

from typer.main import get_command

import crossview
from crossview.cli import app
from crossview.web.app import create_app

COMMANDS = """<!-- Written by generate.py. -->
# Commands

`crossview --install-completion` sets up completion for bash, zsh, fish or PowerShell. Results go to standard output and
progress to standard error. The exit code is 0 when the work is done, even if some files were unreadable; 1 when it
could not finish; 2 for wrong usage.
"""

HTTP = """<!-- Written by generate.py. -->
# HTTP API

[`crossview serve`](web.md) answers these routes; `/docs` and `/openapi.json` there give their parameters and schemas.
An error is `{"detail": "one sentence"}`. An id is a hit's `id`. Some set-ups need a [token](web.md#who-can-reach-it).

```sh
curl -G localhost:8437/api/search --data-urlencode "q=해변에서 뛰는 개" -d kind=video -d limit=5
curl -H "Range: bytes=0-999" localhost:8437/api/media/ID/file
curl localhost:8437/api/folders --json '{"path": "~/Pictures"}'
```

| Route | Gives or does |
|---|---|
"""


def commands() -> str:
    sections = [COMMANDS]
    for name, command in get_command(app).commands.items():
        context = command.context_class(command, info_name=f"crossview {name}", terminal_width=110)
        sections.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(sections)


def routes() -> str:
    paths = create_app(crossview.Index(Path(__file__).with_name("no-index"))).openapi()["paths"]
    return HTTP + "".join(
        f"| `{method.upper()} {path}` | {' '.join(route['description'].split())} |\n"
        for path, methods in paths.items()
        for method, route in methods.items()
    )


PAGES = {"commands.md": commands, "http.md": routes}

if __name__ == "__main__":
    for name, write in PAGES.items():
        Path(__file__).with_name(name).write_text(write(), "utf-8")
