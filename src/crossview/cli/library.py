"""The commands that keep an index."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import crossview
from crossview.cli.options import AsJson, Exclusions, IndexFolder, ModelName
from crossview.cli.output import clock, note, note_failures, show, show_json, show_table
from crossview.errors import UsageError

if TYPE_CHECKING:
    from crossview import AddReport


def index(
    paths: Annotated[
        list[Path] | None, Argument(help="Folders or files. Default: all those added before.")
    ] = None,
    exclude: Exclusions = None,
    speech: Annotated[
        bool | None,
        Option(
            "--speech/--no-speech",
            help="Transcribe what is said, and take in audio files. Remembered.",
        ),
    ] = None,
    fast: Annotated[
        bool | None,
        Option(
            "--fast/--no-fast",
            help="Trade accuracy for speed. Remembered; a change encodes all again.",
        ),
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Do the work on this Ray cluster.")
    ] = None,
    model: ModelName = None,
    index_folder: IndexFolder = None,
    as_json: AsJson = False,
) -> None:
    """Add folders to the index, or bring them up to date."""
    report = crossview.Index(index_folder, model).add(
        paths or [], exclude, speech=speech, fast=fast, ray=ray
    )
    tell(report)
    if as_json:
        show_json({**vars(report), "failed": [failure._asdict() for failure in report.failed]})


def status(index_folder: IndexFolder = None, as_json: AsJson = False) -> None:
    """Show what the index holds, and which files could not be read."""
    from crossview.index.store.roots import why_offline

    state = crossview.Index(index_folder).status()
    if as_json:
        show_json({**vars(state), "failed": [failure._asdict() for failure in state.failed]})
        return
    if state.model is None:
        show(f"There is no index at {state.index} yet; run crossview index FOLDER.")
        return
    rows = [
        ("Index", f"{state.index} ({state.bytes / 1e6:,.1f} MB)"),
        ("Model", state.model),
        ("Parts", ", ".join(state.parts)),
        ("Photos", f"{state.photos:,}"),
        ("Videos", f"{state.videos:,}"),
        ("Audio", f"{state.audio:,}"),
    ]
    for root in state.roots:
        rows.append(
            ("Folder", f"{root.path} ({root.files:,} files{'' if root.online else ', offline'})")
        )
        if not root.online:
            rows.append(("  offline", why_offline(root.path)))
        rows += [("  speech", "transcribed")] * root.speech
        rows += [("  excludes", glob) for glob in root.exclude]
        rows += [("  forgotten", str(path)) for path in root.forgotten]
    show_table(rows + [("Unreadable", f"{path}: {cause}") for path, cause in state.failed])


def duplicates(
    under: Annotated[
        Path | None, Option(metavar="PATH", help="Compare only the files there.")
    ] = None,
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help="photo, video or audio.")
    ] = None,
    index_folder: IndexFolder = None,
    as_json: AsJson = False,
) -> None:
    """List identical files, copies of a photo, and videos that share footage, the best copy first. Deletes nothing."""
    library = crossview.Index(index_folder)
    if not library.store.exists():
        raise UsageError(f"There is no index at {library.folder} yet; run crossview index FOLDER.")
    groups = library.duplicates(kind=kind, under=under)
    for group in groups:
        if as_json:
            show_json(group)
            continue
        show(
            {"identical": "Identical files", "photo": "One photo", "footage": "Shared footage"}[
                group.kind
            ]
        )
        sizes = {
            path: f"{hit.width}×{hit.height}"
            for hit in group.files
            for path in (hit.path, *hit.copies)
        }
        show_table(
            [("", sizes[path] if group.kind != "identical" else "", path) for path in group.paths]
        )
        for each in group.overlaps:
            own, other = (
                f"{clock(a)}-{clock(b + 0.5)}"
                for a, b in [(each.start, each.end), (each.other_start, each.other_end)]
            )
            show(f"  {each.path.name} {own} is {each.other_path.name} {other}")
        show("")
    note(f"{len(groups):,} group{'' if len(groups) == 1 else 's'}.")


def forget(
    paths: Annotated[list[Path], Argument(help="Folders or files. They are not touched on disk.")],
    index_folder: IndexFolder = None,
) -> None:
    """Drop files from the index, and keep them out of later scans."""
    from crossview.models.cache import erase_media_features

    library = crossview.Index(index_folder)
    if not library.store.exists() and any(path.exists() for path in paths):
        erase_media_features()  # `classify`, `eval` and `train` need no index to leave some
    count = library.forget(*paths)
    note(f"Forgot {count:,} file{'' if count == 1 else 's'}.")


def tell(report: "AddReport", quiet_if_unchanged: bool = False) -> None:
    from crossview.index.store.roots import why_offline

    note_failures(report.failed)
    for path in report.offline:
        note(f"{why_offline(path)} Until then its files stay searchable, marked offline.")
    if report.added or report.moved or report.removed or not quiet_if_unchanged:
        note(
            f"{report.added:,} added, {report.moved:,} moved, {report.removed:,} removed, "
            f"{report.unchanged:,} unchanged, {len(report.failed):,} unreadable; {report.encoded:,} encoded."
        )
