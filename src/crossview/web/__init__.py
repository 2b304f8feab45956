"""The server behind `crossview serve`: an HTTP API, and the page in `static/` that uses it.

Searching, marking and changing the library go through the methods of `Index`. The server does the
rest itself, and for that it also reads the index's store and uses `media` and `export` directly:

- `server` listens on a port, and `app` puts the `routes` behind the `guard`.
- `schemas` says what the routes take and give, and `paths` reads the paths that clients send.
- `services` holds what outlives a request: the `indexer` that scans in the background, the
  `watching` of folders, the `trainer`, and the `conversions` of files that browsers cannot show.

Nothing here imports torch. Training runs `crossview train` in a process of its own.
"""
