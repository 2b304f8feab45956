"""Erasing files from an index. It takes several writes, so the request is noted first, for any writer to finish."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from crossview.index.catalog import Catalog
from crossview.index.live_photos import motion_of
from crossview.index.records import Place
from crossview.index.roots import Root, is_within
from crossview.index.snapshots import Snapshots
from crossview.index.store import Store
from crossview.index.transcripts import Transcripts
from crossview.media.files import content_id_or_none
from crossview.media.walk import Walk
from crossview.storage import read_derived, write_json

REQUEST = "forgetting.json"


def forget(store: Store, paths: Sequence[Path]) -> dict[Path, int | None]:
    """Call it with the writer's lock. Counts the files at each path; None for a path that is unknown."""
    settings = store.settings()
    assert settings is not None
    write_json(store.folder / REQUEST, list(map(str, paths)))
    Snapshots(store).erase()  # before too, as a large one would go on serving after a kill
    catalog = Catalog(store, settings)
    counts = {path: _forget_path(catalog, path) for path in dict.fromkeys(paths)}
    Transcripts(catalog).forget(paths)
    in_use = {place.content for place in _all_places(catalog)}
    store.drop_contents(store.stored_contents() - in_use)
    store.upkeep(force=True)
    Snapshots(store).erase()
    (store.folder / REQUEST).unlink()
    return counts


def finish_forgetting(store: Store) -> None:
    if (store.folder / REQUEST).exists():
        forget(store, list(map(Path, read_derived(store.folder / REQUEST) or [])))


def _forget_path(catalog: Catalog, path: Path) -> int | None:
    """Drop the places at or below path, and keep scans away from it."""
    count = None
    for root in list(catalog.settings.roots):
        below = "" if Path(root.path).is_relative_to(path) else root.relative(path)
        if below is None:
            continue
        places = catalog.below(root, below)
        if below and not (places or path.exists() or below in root.forgotten):
            continue
        count = (count or 0) + len(places)
        for other in catalog.copies_away(root) if below and root.only is None else []:
            _forget_below(catalog, other, below)
        _forget_below(catalog, root, below)
    return count


def _forget_below(catalog: Catalog, root: Root, below: str) -> None:
    path = Path(root.path, below)
    places = {*catalog.below(root, below), *_moved_into(catalog, path)}
    contents = {place.content for place in places}
    # Deleted copies would keep the thumbnail and the vectors in the index.
    places |= {place for place in _all_places(catalog) if place.state == "gone" and place.content in contents}
    if not below:
        if root.only is None and catalog.is_online(root):
            catalog.settings.forgotten = sorted({*catalog.settings.forgotten, root.path})
        catalog.drop(places)
        catalog.remove_root(root)
        return
    if motion := motion_of(catalog, root, below):
        root.forgotten[motion.relative] = list(filter(None, [content_id_or_none(Path(root.path, motion.relative))]))
    contents |= {content_id_or_none(Path(root.path, p.relative)) for p in places if p.state == "paired"}
    covered = [root.forgotten.pop(old) for old in list(root.forgotten) if is_within(old, below)]
    root.forgotten[below] = sorted(filter(None, contents.union(*covered)))
    catalog.save()
    catalog.drop(places)


def _moved_into(catalog: Catalog, path: Path) -> list[Place]:
    """Files that the index knows under the paths that they had before they were put there."""
    stamps = {(found.inode, found.size, found.mtime_ns) for found in Walk(path, with_audio=True)}
    folders = {root.id: root.path for root in catalog.settings.roots}
    alike = (place for place in _all_places(catalog) if (place.inode, place.size, place.mtime_ns) in stamps)
    return [place for place in alike if not Path(folders[place.root], place.relative).exists()]


def _all_places(catalog: Catalog) -> Iterator[Place]:
    return (place for places in catalog.places.values() for place in places.values())
