"""The commands that keep an index: `index`, `status`, `duplicates` and `forget`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import crossview
from crossview.cli.options import AsJson, Exclusions, IndexFolder, KindFilter, ModelName
from crossview.cli.output import (
    counted,
    note,
    note_failures,
    show,
    show_json,
    show_table,
)
from crossview.errors import UsageError
from crossview.hits.wording import clock

if TYPE_CHECKING:
    from crossview import AddReport
    from crossview.index.copies.duplicates import Duplicates
    from crossview.index.maintenance.status import RootStatus, Status

_EXTENSIONS_AFTER_A_SCAN = 5  # `status` lists them all
_GROUP_TITLES = {
    "identical": "Identical files",
    "photo": "One photo",
    "footage": "Shared footage",
}

PathsToAdd = Annotated[
    list[Path] | None,
    Argument(help="Folders or files. Default: all those added before."),
]
SpeechChoice = Annotated[
    bool | None,
    Option(
        "--speech/--no-speech",
        help="Transcribe what is said, and take in audio files. Remembered.",
    ),
]
ReadTextChoice = Annotated[
    bool | None,
    Option(
        "--read-text/--no-read-text",
        help="Read the text in photos and videos, such as receipts and slides. Remembered.",
    ),
]
FastChoice = Annotated[
    bool | None,
    Option(
        "--fast/--no-fast",
        help="Trade accuracy for speed. Remembered; a change encodes all again.",
    ),
]
CloserChoice = Annotated[
    bool | None,
    Option(
        "--closer/--no-closer",
        help="Then let a larger model look at everything, for all searches to use. Remembered.",
    ),
]
RayAddress = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Do the work on this Ray cluster."),
]
CompareUnder = Annotated[
    Path | None,
    Option(metavar="PATH", help="Compare only the files there."),
]
PathsToForget = Annotated[
    list[Path],
    Argument(help="Folders or files. They are not touched on disk."),
]


def index(
    paths: PathsToAdd = None,
    exclude: Exclusions = None,
    speech: SpeechChoice = None,
    read_text: ReadTextChoice = None,
    fast: FastChoice = None,
    closer: CloserChoice = None,
    ray: RayAddress = None,
    model: ModelName = None,
    index_folder: IndexFolder = None,
    as_json: AsJson = False,
) -> None:
    """Add folders to the index, or bring them up to date."""
    library = crossview.Index(index_folder, model)
    report = library.add(
        paths or [], exclude, speech=speech, fast=fast, ray=ray, closer=closer, read_text=read_text
    )
    note_scan_report(report)
    if as_json:
        _show_report_as_json(report)


def note_scan_report(report: "AddReport", quiet_if_unchanged: bool = False) -> None:
    """Tell the user what a scan did, on standard error: what it could not read, then its counts."""
    from crossview.index.store.roots import why_offline

    note_failures(report.failed)
    for path in report.offline:
        note(f"{why_offline(path)} Until then its files stay searchable, marked offline.")
    changed_count = report.added + report.moved + report.removed
    if quiet_if_unchanged and changed_count == 0:
        return
    if report.passed_over:
        note(f"Passed over: {_by_extension(report.passed_over, _EXTENSIONS_AFTER_A_SCAN)}.")
    if report.in_cloud or report.folders_in_cloud:
        note(f"Only in the cloud, and not downloaded: {_cloud_counts(report)}.")
    note(
        f"{report.added:,} added, {report.moved:,} moved, {report.removed:,} removed, "
        f"{report.unchanged:,} unchanged, {len(report.failed):,} unreadable; "
        f"{report.encoded:,} encoded."
    )


def _by_extension(counts: dict[str, int], limit: int | None = None) -> str:
    """Return text such as "12 .mp3, 1 .xcf", with advice if some of the files are audio."""
    from crossview.media.files import is_audio

    suffixes = list(counts)[:limit]
    text = ", ".join(f"{counts[suffix]:,} {suffix}" for suffix in suffixes)
    if len(suffixes) < len(counts):
        text += ", and more that crossview status lists"
    if any(is_audio(f"file{suffix}") for suffix in suffixes):
        text += " (audio needs --speech)"
    return text


def _cloud_counts(report: "AddReport | Status") -> str:
    counts = {"file": report.in_cloud, "folder": report.folders_in_cloud}
    return " and ".join(counted(count, noun) for noun, count in counts.items() if count)


def _show_report_as_json(report: "AddReport | Status") -> None:
    fields = dict(vars(report))
    # A failure is a named tuple, which JSON would print as a list.
    fields["failed"] = [failure._asdict() for failure in report.failed]
    show_json(fields)


def status(index_folder: IndexFolder = None, as_json: AsJson = False) -> None:
    """Show what the index holds, and which files could not be read."""
    report = crossview.Index(index_folder).status()
    if as_json:
        _show_report_as_json(report)
        return
    if report.model is None:
        show(f"There is no index at {report.index} yet; run crossview index FOLDER.")
        return
    rows = [
        ("Index", f"{report.index} ({report.bytes / 1e6:,.1f} MB)"),
        ("Model", report.model),
        ("Parts", ", ".join(report.parts)),
        ("Photos", f"{report.photos:,}"),
        ("Videos", f"{report.videos:,}"),
        ("Audio", f"{report.audio:,}"),
    ]
    if report.closer:
        rows.append(("Closer look", "filled in by each scan, and used by every search"))
    if report.read_text or report.with_text:
        rows.append(("Text", describe_text(report)))
    for root in report.roots:
        rows += _rows_for_root(root)
    rows += _rows_for_skipped(report)
    for path, cause in report.failed:
        rows.append(("Unreadable", f"{path}: {cause}"))
    show_table(rows)


def describe_text(report: "Status") -> str:
    """Say how far the text in an index's pictures has been read."""
    description = f"read in {counted(report.with_text, 'file')}"
    if not report.read_text:
        return f"{description}; new files are not read"
    if report.text_unread:
        return f"{description}; crossview index has {report.text_unread:,} more to look at"
    return description


def _rows_for_skipped(report: "Status") -> list[tuple[str, str]]:
    rows = []
    if report.passed_over:
        rows.append(("Passed over", _by_extension(report.passed_over)))
    if report.preview_folders:
        folders = counted(report.preview_folders, "folder")
        rows.append(("Passed over", f"{folders} of other programs' previews and caches"))
    if report.in_cloud or report.folders_in_cloud:
        rows.append(("Cloud only", _cloud_counts(report)))
    return rows


def _rows_for_root(root: "RootStatus") -> list[tuple[str, str]]:
    from crossview.index.store.roots import why_offline

    if root.online:
        rows = [("Folder", f"{root.path} ({root.files:,} files)")]
    else:
        rows = [
            ("Folder", f"{root.path} ({root.files:,} files, offline)"),
            ("  offline", why_offline(root.path)),
        ]
    if root.speech:
        rows.append(("  speech", "transcribed"))
    rows += [("  excludes", glob) for glob in root.exclude]
    rows += [("  forgotten", str(path)) for path in root.forgotten]
    return rows


def duplicates(
    under: CompareUnder = None,
    kind: KindFilter = None,
    index_folder: IndexFolder = None,
    as_json: AsJson = False,
) -> None:
    """List identical files, copies of a photo, and videos that share footage, the best copy first.
    Deletes nothing.
    """
    library = crossview.Index(index_folder)
    if not library.store.exists():
        raise UsageError(f"There is no index at {library.folder} yet; run crossview index FOLDER.")
    groups = library.duplicates(kind=kind, under=under)
    for group in groups:
        if as_json:
            show_json(group)
        else:
            _show_group(group)
    note(f"{counted(len(groups), 'group')}.")


def _show_group(group: "Duplicates") -> None:
    show(_GROUP_TITLES[group.kind])
    if group.kind == "identical":
        sizes = dict.fromkeys(group.paths, "")
    else:
        sizes = _pixel_sizes(group)
    show_table([("", sizes[path], path) for path in group.paths])
    for overlap in group.overlaps:
        span = _format_overlap(overlap.start, overlap.end)
        other_span = _format_overlap(overlap.other_start, overlap.other_end)
        show(f"  {overlap.path.name} {span} is {overlap.other_path.name} {other_span}")
    show("")


def _pixel_sizes(group: "Duplicates") -> dict[Path, str]:
    sizes = {}
    for hit in group.files:
        for path in (hit.path, *hit.copies):
            sizes[path] = f"{hit.width}×{hit.height}"
    return sizes


def _format_overlap(start_s: float, end_s: float) -> str:
    """Return a span such as 0:04-0:12, with its end at the nearest second."""
    return f"{clock(start_s)}-{clock(end_s + 0.5)}"


def forget(paths: PathsToForget, index_folder: IndexFolder = None) -> None:
    """Drop files from the index, and keep them out of later scans."""
    from crossview.models.cache import erase_media_features

    library = crossview.Index(index_folder)
    if not library.store.exists() and any(path.exists() for path in paths):
        # `classify`, `eval` and `train` leave features in the cache even without an index.
        erase_media_features()
    file_count = library.forget(*paths)
    note(f"Forgot {counted(file_count, 'file')}.")
