"""Repairing an index: the damage is taken out, and a scan then encodes only what was lost.

The settings are not touched, so what was forgotten stays out.
"""

from collections import Counter
from pathlib import Path

from crossview.index.extract.transcripts import drop_incomplete_sources
from crossview.index.ingest.catalog import Catalog
from crossview.index.ingest.scan import AddReport, Scan, Watcher
from crossview.index.maintenance.forgetting import finish_forgetting
from crossview.index.maintenance.health import REPAIR_NOTE, RowCensus
from crossview.index.snapshot.folder import SnapshotFolder
from crossview.index.store.roots import has_file
from crossview.index.store.settings import IndexSettings
from crossview.index.store.store import Store, table_schemas, vectors_table
from crossview.index.store.table import DamagedError
from crossview.models.encoder import Encoder
from crossview.models.parts import Model
from crossview.storage import write_json


def is_being_repaired(store: Store) -> bool:
    return (store.folder / REPAIR_NOTE).exists()


def repair(store: Store, encoder: Encoder, watcher: Watcher | None = None) -> AddReport:
    """Call it with the writer's lock. If it is cut short, the next scan finishes it."""
    write_json(store.folder / REPAIR_NOTE, {})
    _remove_damage(store, encoder.model)
    finish_forgetting(store)

    settings = store.settings()
    assert settings is not None
    report = Scan(Catalog(store, settings), encoder, watcher).run(
        [(root, "") for root in settings.roots]
    )
    SnapshotFolder(store).refresh()
    (store.folder / REPAIR_NOTE).unlink()
    return report


def _remove_damage(store: Store, model: Model) -> None:
    settings = store.settings()
    assert settings is not None
    store.save_settings(settings)  # which writes a lost copy again
    SnapshotFolder(store).erase()
    with_lost_rows = _salvage_tables(store, model, settings)
    _drop_repeated_entries(store)
    _drop_broken_contents(store, settings)
    drop_incomplete_sources(store, "words" in with_lost_rows)
    store.upkeep(force=True)


def _salvage_tables(store: Store, model: Model, settings: IndexSettings) -> set[str]:
    """Return the names of those that lost rows."""
    schemas = table_schemas(model, settings.fingerprint)
    with_lost_rows = set()
    for name in dict.fromkeys([*store.table_names(), *schemas]):
        table = store.table(name)
        try:
            if table.salvage():
                with_lost_rows.add(name)
        except DamagedError:  # not even the list of its rows is left
            table.remove()
        if name in schemas and not store.has(name):
            table.create(schemas[name])
        if (
            name not in schemas and name in with_lost_rows
        ):  # an earlier model's, which `use` can fill again
            table.remove()
    return with_lost_rows


def _drop_repeated_entries(store: Store) -> None:
    counts = Counter(entry.id for entry in store.entries())
    store.delete("places", "id", [id for id, count in counts.items() if count > 1])


def _drop_broken_contents(store: Store, settings: IndexSettings) -> None:
    """A scan reads a file again when it finds no vectors for it, and writes only the rows that are missing."""
    rows = RowCensus.take(store, settings.fingerprint)
    wrong = rows.repeated | rows.with_bad_vectors | rows.with_missing_vectors
    # A file whose drive is away keeps its vectors: it can be found without its thumbnail, and cannot be read now.
    incomplete = (rows.without_facts | rows.without_thumbnails) - _contents_out_of_reach(
        store, settings
    )
    store.delete(vectors_table(settings.fingerprint), "content", wrong | incomplete)
    store.delete("previews", "content", rows.repeated | rows.with_bad_thumbnails)
    store.delete("contents", "content", rows.repeated)


def _contents_out_of_reach(store: Store, settings: IndexSettings) -> set[str]:
    folders = {root.id: Path(root.path) for root in settings.roots}
    entries = [
        entry for entry in store.entries() if entry.state == "present" and entry.root in folders
    ]
    at_hand = {entry.content for entry in entries if has_file(folders[entry.root], entry)}
    return {entry.content for entry in entries if entry.content and entry.content not in at_hand}
