"""Reading a whole index, to say what is wrong with it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from crossview.errors import CrossviewError
from crossview.index.extract.frame_rows import REPEATED_ROWS
from crossview.index.extract.registry import all_extractors
from crossview.index.maintenance.forgetting import FORGET_NOTE
from crossview.index.snapshot.folder import SnapshotFolder
from crossview.index.store.requirements import check_cpu
from crossview.index.store.schemas import FileEntry
from crossview.index.store.settings import IndexSettings
from crossview.index.store.store import Store
from crossview.index.store.table import DamagedError

REPAIR_ADVICE = "run crossview doctor --repair"
# This file is there from the start of a repair until every folder has been scanned again.
REPAIR_NOTE = "repairing.json"


def problems_of(store: Store) -> list[str]:
    """Return a sentence for each problem, which also says what to do about it.

    What a stopped scan has yet to finish is not a problem.
    """
    problems: list[str] = []
    try:
        check_cpu()
        settings = store.settings()
        if settings:
            problems += _unfinished_work(store)
            problems += _damaged_files(store)
            problems += _damaged_rows(store, settings)
    except DamagedError as error:
        is_listed_already = any(error.cause in problem for problem in problems)
        if not is_listed_already:
            problems.append(str(error))
    except CrossviewError as error:
        problems.append(str(error))
    return problems


def _unfinished_work(store: Store) -> Iterator[str]:
    """Yield a sentence for a forget or a repair that was cut short."""
    if (store.folder / FORGET_NOTE).exists():
        yield "A forget has not finished; run crossview index to finish it."
    if (store.folder / REPAIR_NOTE).exists():
        yield f"A repair has not finished; {REPAIR_ADVICE}."


def _damaged_files(store: Store) -> Iterator[str]:
    """Yield a sentence for each of the index's own files that is not as it was written."""
    damaged = [file.name for file in _damaged_settings(store)]
    for name in store.table_names():
        damaged += _damaged_table_files(store, name)
    damaged += [f"snapshot/{file.name}" for file in SnapshotFolder(store).damaged_files()]
    for name in damaged:
        yield f"{name} is lost or was changed; {REPAIR_ADVICE}."


def _damaged_settings(store: Store) -> list[Path]:
    # The very first scan writes one copy after the other, before it writes any row.
    if not store.has_been_written("places"):
        return []
    return store.settings_file.damaged_copies()


def _damaged_table_files(store: Store, table_name: str) -> list[str]:
    """Return the names of a table's damaged files, as seen from the index's folder."""
    table = store.table(table_name)
    while True:
        commit = table.last_commit()
        if commit is None:
            should_have_record = store.has_commits() and store.has_been_written(table_name)
            if should_have_record:
                return [f"commits/{table.files.record.name}"]
            return []

        damaged = table.files.damaged(commit, list(commit.files), thorough=True)
        if damaged and commit != table.last_commit():
            continue  # a writer may have cleaned those files up meanwhile, so look again
        return [f"{table.files.folder.name}/{file}" for file in damaged]


def _damaged_rows(store: Store, settings: IndexSettings) -> Iterator[str]:
    """Yield a sentence for each way in which the rows of some media files are wrong or missing."""
    # Entries are written last and read first, so that a running scan does not look like damage.
    entries = store.entries()
    finished = store.finished_contents(settings.fingerprint)
    present = [entry for entry in entries if entry.state == "present"]
    unfinished_count = sum(entry.content not in finished for entry in present)
    if unfinished_count:
        advice = "connect their drives and run crossview index"
        yield f"{unfinished_count:,} files have no vectors; {advice}."

    for description, ids in _damaged_ids_by_description(store, entries).items():
        if ids:
            yield f"{len(ids):,} files {description}; connect their drives and {REPAIR_ADVICE}."


def _damaged_ids_by_description(store: Store, entries: list[FileEntry]) -> dict[str, set[str]]:
    """Gather what the extractors find, so that a file counts once for each kind of damage."""
    damaged_ids: dict[str, set[str]] = defaultdict(set)
    damaged_ids[REPEATED_ROWS] |= repeated_entry_ids(entries)
    for extractor in all_extractors():
        for damage in extractor.find_damage(store):
            if damage.description:
                damaged_ids[damage.description] |= damage.contents
    return damaged_ids


def repeated_entry_ids(entries: list[FileEntry]) -> set[str]:
    """Return the ids of the paths that have more than one row."""
    counts = Counter(entry.id for entry in entries)
    return {entry_id for entry_id, count in counts.items() if count > 1}
