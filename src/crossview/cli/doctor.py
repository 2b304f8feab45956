"""The command that checks an installation and its index."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import crossview
from crossview.cli.library import tell
from crossview.cli.options import AsJson, IndexFolder
from crossview.cli.output import note, show_json, show_table


def doctor(
    repair: Annotated[
        bool, Option("--repair", help="First mend any damage, encoding only what was lost.")
    ] = False,
    index_folder: IndexFolder = None,
    as_json: AsJson = False,
) -> None:
    """Show the runtime, the precision and the caches, and check the index. Exits with 1 if something is wrong."""
    if repair:
        _repair(index_folder)
    found = crossview.diagnose(index_folder)
    index = found.index
    rows = [
        ("crossview", f"{found.version}; extras: {', '.join(found.extras) or 'none'}"),
        ("System", found.system),
        ("CPU", found.cpu),
        ("Model", found.model),
        *((f"  {tower} runtime", name) for tower, name in found.runtimes.items()),
        *(
            ("Download", f"{d.name}: {_size(d.bytes) if d.path else 'not fetched yet'}")
            for d in found.downloads
        ),
        *(("Cache", f"{cache.path}: {_size(cache.bytes)}") for cache in found.caches),
        (
            "Index",
            f"{index.index}: {_size(found.index_bytes)}, with {_size(found.free_bytes)} free",
        ),
        (
            "  files",
            f"{index.photos + index.videos + index.audio:,}, and {len(index.failed):,} unreadable",
        ),
        *(("  offline", str(root.path)) for root in index.roots if not root.online),
        *(("Problem", problem) for problem in found.problems),
    ]
    if as_json:
        show_json(found)
    else:
        show_table(
            rows
            if found.problems
            else [*rows, ("Health", "good" if index.model else "there is no index yet")]
        )
    raise Exit(1 if found.problems else 0)


def _repair(index_folder: Path | None) -> None:
    from crossview.diagnosis import repair_cache

    for line in repair_cache():
        note(line)
    index = crossview.Index(index_folder)
    if index.store.exists():
        tell(index.repair())


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count < 1e9 else f"{count / 1e9:,.1f} GB"
