"""The commands that keep and search an index."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import crossview
from crossview.cli.options import AsJson, Exclusions, IndexFolder, ModelName, Rerank
from crossview.cli.output import clock, note, note_failures, show, show_json, show_table
from crossview.errors import UsageError

if TYPE_CHECKING:
    from crossview import AddReport, Hit, Moment


def search(
    words: Annotated[list[str] | None, Argument(metavar="[TEXT]", help="A description, in any language.")] = None,
    like: Annotated[Path | None, Option(metavar="FILE", help="Find what looks like this photo or clip.")] = None,
    span: Annotated[str | None, Option(metavar="START-END", help="Only that part of the clip: 1:05-1:12.")] = None,
    scan: Annotated[
        Path | None, Option("--in", metavar="PATH", help="Update this folder, and search only there.")
    ] = None,
    under: Annotated[Path | None, Option(metavar="PATH", help="Search only there, without scanning.")] = None,
    kind: Annotated[str | None, Option("--kind", metavar="KIND", help="photo, video or audio.")] = None,
    after: Annotated[str | None, Option(metavar="DATE", help="Taken on or after 2024, 2024-07 or 2024-07-31.")] = None,
    before: Annotated[str | None, Option(metavar="DATE", help="Taken before that year, month or day.")] = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many results.")] = 10,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the hits to a new .otio, .edl or .csv.")
    ] = None,
    rerank: Rerank = True,
    exclude: Exclusions = None,
    model: ModelName = None,
    index_folder: IndexFolder = None,
    as_json: AsJson = False,
) -> None:
    """Print the photos and the moments of videos that match best."""
    from crossview.data.manifests import parse_span
    from crossview.index.filters import Filters
    from crossview.index.query import check_query
    from crossview.index.store import BusyError
    from crossview.index.terms import phrases_of
    from crossview.index.timelines import timeline_format
    from crossview.storage import absolute

    text = " ".join(words or [])
    times = parse_span(span) if span else None
    check_query(text, like, k, times)  # now, and not after an hour of indexing
    Filters.parse(kind, under, after, before)
    if scan and under and not absolute(under).is_relative_to(absolute(scan)):
        raise UsageError("--under has to lie inside the folder given with --in.")
    if export and timeline_format(export.name) and (export.exists() or not export.parent.is_dir()):
        raise UsageError(f"{export} exists already, or its folder does not; give --export a new file.")
    if exclude and not scan:
        raise UsageError("--exclude needs a folder to apply to; give one with --in.")
    library = crossview.Index(index_folder, model)
    if scan:
        try:
            _tell(library.add([scan], exclude), quiet_if_unchanged=True)
        except BusyError:
            note("Another crossview is writing to the index, so this searches what is there so far.")
    elif not library.store.exists():
        raise UsageError(f"There is no index at {library.folder} yet; add --in FOLDER, or run crossview index FOLDER.")

    hits = library.search(
        text, k, like=like, span=times, kind=kind, under=under or scan, after=after, before=before, rerank=rerank
    )
    if not hits:
        note("No file has that phrase." if phrases_of(text) else "There is no photo or video to search there.")
    if as_json:
        for hit in hits:
            show_json(hit)
    else:
        _show_hits(hits)
    if export:
        export.write_bytes(library.timeline(hits, export.name))


def index(
    paths: Annotated[list[Path] | None, Argument(help="Folders or files. Default: all those added before.")] = None,
    exclude: Exclusions = None,
    speech: Annotated[
        bool | None,
        Option("--speech/--no-speech", help="Transcribe what is said, and take in audio files. Remembered."),
    ] = None,
    model: ModelName = None,
    index_folder: IndexFolder = None,
    as_json: AsJson = False,
) -> None:
    """Add folders to the index, or bring them up to date."""
    report = crossview.Index(index_folder, model).add(paths or [], exclude, speech=speech)
    _tell(report)
    if as_json:
        show_json({**vars(report), "failed": [failure._asdict() for failure in report.failed]})


def status(index_folder: IndexFolder = None, as_json: AsJson = False) -> None:
    """Show what the index holds, and which files could not be read."""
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
        rows.append(("Folder", f"{root.path} ({root.files:,} files{'' if root.online else ', offline'})"))
        rows += [("  speech", "transcribed")] * root.speech
        rows += [("  excludes", glob) for glob in root.exclude]
        rows += [("  forgotten", str(path)) for path in root.forgotten]
    show_table(rows + [("Unreadable", f"{path}: {cause}") for path, cause in state.failed])


def duplicates(
    under: Annotated[Path | None, Option(metavar="PATH", help="Compare only the files there.")] = None,
    kind: Annotated[str | None, Option("--kind", metavar="KIND", help="photo, video or audio.")] = None,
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
        show({"identical": "Identical files", "photo": "One photo", "footage": "Shared footage"}[group.kind])
        sizes = {path: f"{hit.width}×{hit.height}" for hit in group.files for path in (hit.path, *hit.copies)}
        show_table([("", sizes[path] if group.kind != "identical" else "", path) for path in group.paths])
        for each in group.overlaps:
            own, other = (
                f"{clock(a)}-{clock(b + 0.5)}" for a, b in [(each.start, each.end), (each.other_start, each.other_end)]
            )
            show(f"  {each.path.name} {own} is {each.other_path.name} {other}")
        show("")
    note(f"{len(groups):,} group{'' if len(groups) == 1 else 's'}.")


def forget(
    paths: Annotated[list[Path], Argument(help="Folders or files. They are not touched on disk.")],
    index_folder: IndexFolder = None,
) -> None:
    """Drop files from the index, and keep them out of later scans."""
    count = crossview.Index(index_folder).forget(*paths)
    note(f"Forgot {count:,} file{'' if count == 1 else 's'}.")


def _tell(report: "AddReport", quiet_if_unchanged: bool = False) -> None:
    note_failures(report.failed)
    for path in report.offline:
        note(f"{path} is offline or empty; its files stay searchable. If it is gone for good, forget it.")
    if report.added or report.moved or report.removed or not quiet_if_unchanged:
        note(
            f"{report.added:,} added, {report.moved:,} moved, {report.removed:,} removed, "
            f"{report.unchanged:,} unchanged, {len(report.failed):,} unreadable; {report.encoded:,} encoded."
        )


def _show_hits(hits: list["Hit"]) -> None:
    spans = [_span(hit) for hit in hits]
    width = max(map(len, spans), default=0)
    for number, (hit, span) in enumerate(zip(hits, spans)):
        if not hit.confident and (number == 0 or hits[number - 1].confident):
            show("-- weaker matches --" if number else "-- nothing matches well; these are the closest --")
        remarks = [] if hit.online else ["offline"]
        remarks += [f"{hit.found_by}: “{hit.words}”"] if hit.words else []
        remarks += ["same footage"] * (hit.found_by == "footage")
        remarks += [f"also {', '.join(map(_span, hit.moments[:3]))}"] if hit.moments else []
        remarks += [f"{len(hit.copies) + 1} copies"] if hit.copies else []
        show(f"{hit.score:6.3f}  {span:{width}}  {hit.path}" + (f"  ({'; '.join(remarks)})" if remarks else ""))


def _span(moment: "Hit | Moment") -> str:
    if moment.start is None or moment.end is None:
        return "photo"
    return f"{clock(moment.start)}-{clock(math.ceil(moment.end - 0.05))}"
