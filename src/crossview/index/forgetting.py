"""Erasing files from an index. It takes several writes, so the request is noted first, for any writer to finish."""

from collections.abc import Sequence
from pathlib import Path

from crossview.index.catalog import Catalog
from crossview.index.snapshots import Snapshots
from crossview.index.store import Store
from crossview.index.transcripts import Transcripts
from crossview.storage import read_json, write_json

REQUEST = "forgetting.json"


def forget(store: Store, paths: Sequence[Path]) -> dict[Path, int | None]:
    """Call it with the writer's lock. Counts the files at each path; None for a path that is unknown."""
    settings = store.settings()
    assert settings is not None
    write_json(store.folder / REQUEST, list(map(str, paths)))
    Snapshots(store).erase()  # before too, as a large one would go on serving after a kill
    catalog = Catalog(store, settings)
    counts = {path: catalog.forget(path) for path in dict.fromkeys(paths)}
    Transcripts(catalog).forget(paths)
    catalog.erase_unplaced()
    Snapshots(store).erase()
    (store.folder / REQUEST).unlink()
    return counts


def finish_forgetting(store: Store) -> None:
    if (store.folder / REQUEST).exists():
        forget(store, list(map(Path, read_json(store.folder / REQUEST))))
