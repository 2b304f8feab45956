"""The command that checks an installation and its index."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import crossview
from crossview.cli.library import describe_text, note_scan_report
from crossview.cli.options import AsJson, IndexFolder
from crossview.cli.output import note, show_json, show_table

if TYPE_CHECKING:
    from crossview.diagnosis import Diagnosis

TableRow = tuple[str, str]  # a label and its value


def doctor(
    repair: Annotated[
        bool, Option("--repair", help="First mend any damage, encoding only what was lost.")
    ] = False,
    index_folder: IndexFolder = None,
    as_json: AsJson = False,
) -> None:
    """Show the runtime, the precision and the caches, and check the index.

    Exits with 1 if something is wrong.
    """
    if repair:
        _repair(index_folder)
    diagnosis = crossview.diagnose(index_folder)
    if as_json:
        show_json(diagnosis)
    else:
        show_table(_installation_rows(diagnosis) + _index_rows(diagnosis) + _verdict(diagnosis))
    exit_code = 1 if diagnosis.problems else 0
    raise Exit(exit_code)


def _repair(index_folder: Path | None) -> None:
    from crossview.diagnosis import repair_cache

    for line in repair_cache():
        note(line)
    index = crossview.Index(index_folder)
    if index.store.exists():
        note_scan_report(index.repair())


def _installation_rows(diagnosis: "Diagnosis") -> list[TableRow]:
    extras = ", ".join(diagnosis.extras) or "none"
    rows = [
        ("crossview", f"{diagnosis.version}; extras: {extras}"),
        ("System", diagnosis.system),
        ("CPU", diagnosis.cpu),
        ("Model", diagnosis.model),
    ]
    for tower, runtime in diagnosis.runtimes.items():
        rows.append((f"  {tower} runtime", runtime))
    for download in diagnosis.downloads:
        size = _size(download.bytes) if download.path else "not fetched yet"
        rows.append(("Download", f"{download.name}: {size}"))
    for cache in diagnosis.caches:
        rows.append(("Cache", f"{cache.path}: {_size(cache.bytes)}"))
    return rows


def _index_rows(diagnosis: "Diagnosis") -> list[TableRow]:
    status = diagnosis.index
    room = f"{_size(diagnosis.index_bytes)}, with {_size(diagnosis.free_bytes)} free"
    files = status.photos + status.videos + status.audio
    rows = [
        ("Index", f"{status.index}: {room}"),
        ("  files", f"{files:,}, and {len(status.failed):,} unreadable"),
    ]
    if status.read_text or status.with_text:
        rows.append(("  text", describe_text(status)))
    for root in status.roots:
        if not root.online:
            rows.append(("  offline", str(root.path)))
    return rows


def _verdict(diagnosis: "Diagnosis") -> list[TableRow]:
    if diagnosis.problems:
        return [("Problem", problem) for problem in diagnosis.problems]
    if diagnosis.index.model:
        return [("Health", "good")]
    return [("Health", "there is no index yet")]


def _size(size_bytes: int) -> str:
    if size_bytes < 1e9:
        return f"{size_bytes / 1e6:,.1f} MB"
    return f"{size_bytes / 1e9:,.1f} GB"
