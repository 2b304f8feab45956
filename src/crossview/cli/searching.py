"""The command that searches.

It has to answer quickly, so it first asks a running `crossview serve`, which has the model loaded.
Only if none answers does it import what a search of its own needs.
"""

import math
import os
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

import crossview
from crossview.cli.library import note_scan_report
from crossview.cli.options import AsJson, Exclusions, IndexFolder, KindFilter, ModelName, Rerank
from crossview.cli.output import clock, note, results_reach_a_terminal, show, show_json
from crossview.errors import UsageError
from crossview.hits import Hit, Moment
from crossview.index.search.relay import ask_server, understanding_note
from crossview.storage import absolute, index_location

_OTHER_MOMENTS_SHOWN = 3
_MAX_REMARK_CHARACTERS = 160
_END_TOLERANCE_S = 0.05  # an end is rounded up, unless it lies only this far past a whole second

QueryWords = Annotated[
    list[str] | None,
    Argument(metavar="[TEXT]", help="A description, in any language."),
]
ExampleFiles = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Find what looks like this photo or clip. It can be repeated."),
]
Unwanted = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="Leave out what shows this. It can be repeated."),
]
ExampleSpan = Annotated[
    str | None,
    Option(metavar="START-END", help="Only that part of the clip: 1:05-1:12."),
]
FolderToScan = Annotated[
    Path | None,
    Option("--in", metavar="PATH", help="Update this folder, and search only there."),
]
SearchUnder = Annotated[
    list[Path] | None,
    Option(metavar="PATH", help="Search only there, without scanning. It can be repeated."),
]
TakenAt = Annotated[
    str | None,
    Option(metavar="NAME", help="Taken in or near this town, region or country."),
]
AsTyped = Annotated[bool, Option("--literal", help="Read no date or place in the text.")]
TakenAfter = Annotated[
    str | None,
    Option(metavar="DATE", help="Taken on or after 2024, 2024-07 or 2024-07-31."),
]
TakenBefore = Annotated[
    str | None,
    Option(metavar="DATE", help="Taken before that year, month or day."),
]
ResultCount = Annotated[int, Option("-k", metavar="N", help="How many results.")]
CloserChoice = Annotated[
    bool | None,
    Option(
        "--closer/--no-closer",
        help="Let a larger model score the best few again. Default: as the index was made.",
    ),
]
ExportFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="Also write the hits to a new .otio, .edl or .csv."),
]


class _Look(NamedTuple):
    """One of the lists that a search prints."""

    closer: bool | None  # the argument of `Index.search`
    heading: str | None = None


def search(
    words: QueryWords = None,
    without: Unwanted = None,
    like: ExampleFiles = None,
    span: ExampleSpan = None,
    scan_folder: FolderToScan = None,
    under: SearchUnder = None,
    kind: KindFilter = None,
    after: TakenAfter = None,
    before: TakenBefore = None,
    place: TakenAt = None,
    literal: AsTyped = False,
    k: ResultCount = 10,
    export: ExportFile = None,
    rerank: Rerank = True,
    closer: CloserChoice = None,
    exclude: Exclusions = None,
    model: ModelName = None,
    index_folder: IndexFolder = None,
    as_json: AsJson = False,
) -> None:
    """Print the photos and the moments of videos that match best."""
    text = " ".join(words or [])
    index_folder = index_location(index_folder)
    folders = under or ([scan_folder] if scan_folder else [])
    filters: dict[str, Any] = {
        "kind": kind,
        "under": [_whole_path(folder) for folder in folders] or None,
        "after": after,
        "before": before,
        "place": place,
    }
    arguments = {"text": text, "k": k, "without": without or [], "literal": literal, **filters}
    arguments["rerank"] = rerank

    looks = _looks_to_print(closer, as_json)

    server_can_answer = not any([like, span, scan_folder, export, exclude, model])
    if server_can_answer and not _would_download(closer):
        looks = _show_served_hits(looks, index_folder, arguments, as_json)
        if not looks:
            return

    if text and not model:
        _start_loading_models(index_folder, closer)

    # Every mistake is refused now, and not after an hour of indexing.
    span_s = _parse_span(span)
    if closer and like:
        raise UsageError("--closer is for a description alone, without --like.")
    _check_request(text, like or [], span_s, without or [], filters, k)
    _check_options(scan_folder, under or [], export, exclude)

    library = crossview.Index(index_folder, model)
    if scan_folder:
        _update_folder(library, scan_folder, exclude)
    elif not library.store.exists():
        raise UsageError(
            f"There is no index at {library.folder} yet; "
            "add --in FOLDER, or run crossview index FOLDER."
        )

    understood = understanding_note(library.understand, text, literal)
    if understood:
        note(understood)
    for look in looks:
        hits = library.search(like=like, span=span_s, closer=look.closer, **arguments)
        if not hits:
            _note_why_empty(text, is_narrowed=bool(understood or after or before or place))
            break
        _show_hits(hits, as_json, look.heading)
    if export:
        export.write_bytes(library.timeline(hits, export.name))


def _whole_path(path: Path) -> str:
    """Return the path so that a server, which has another working folder, reads it as we do."""
    return os.path.abspath(os.path.expanduser(path))


def _looks_to_print(closer: bool | None, as_json: bool) -> list[_Look]:
    """A person sees the first results while the closer look works. A program gets only the last."""
    if closer and results_reach_a_terminal() and not as_json:
        return [_Look(closer=False), _Look(closer=True, heading="-- after a closer look --")]
    return [_Look(closer)]


def _would_download(closer: bool | None) -> bool:
    """A download is not left to a server, because its size and progress would not be seen."""
    if not closer:
        return False
    from crossview.models.sources import closer_model, is_at_hand

    return not is_at_hand(closer_model())


def _show_served_hits(
    looks: list[_Look], index_folder: Path, request: dict[str, Any], as_json: bool
) -> list[_Look]:
    """Print what a running server finds, and return the looks that it has not answered."""
    for number, look in enumerate(looks):
        hits = ask_server(index_folder, is_first=number == 0, closer=look.closer, **request)
        if not hits:
            return looks[number:]
        _show_hits(hits, as_json, look.heading)
    return []


def _start_loading_models(index_folder: Path, closer: bool | None) -> None:
    """Have the towers load while the rest of the search is being imported."""
    from crossview.index.search.preload import load_towers

    load_towers(index_folder, closer)


def _parse_span(span: str | None) -> tuple[float, float] | None:
    from crossview.data.manifests import parse_span

    if not span:
        return None
    return parse_span(span)


def _check_request(
    text: str,
    like: list[Path],
    span_s: tuple[float, float] | None,
    without: list[str],
    filters: dict[str, Any],
    k: int | None,
) -> None:
    from crossview.index.search.request import Request
    from crossview.index.snapshot.filters import Filters

    Request(text, like, span_s, without, Filters.parse(**filters), k)


def _check_options(
    scan_folder: Path | None, under: list[Path], export: Path | None, exclude: list[str] | None
) -> None:
    if scan_folder:
        is_inside = all(absolute(path).is_relative_to(absolute(scan_folder)) for path in under)
        if not is_inside:
            raise UsageError("--under has to lie inside the folder given with --in.")
    if export:
        _check_export_file(export)
    if exclude and not scan_folder:
        raise UsageError("--exclude needs a folder to apply to; give one with --in.")


def _check_export_file(export: Path) -> None:
    from crossview.export.timelines import timeline_format

    timeline_format(export.name)  # refuses a suffix that names no format
    if export.exists() or not export.parent.is_dir():
        raise UsageError(
            f"{export} exists already, or its folder does not; give --export a new file."
        )


def _update_folder(library: "crossview.Index", folder: Path, exclude: list[str] | None) -> None:
    from crossview.index.store.store import BusyError

    try:
        report = library.add([folder], exclude)
    except BusyError:
        note("Another crossview is writing to the index, so this searches what is there so far.")
        return
    note_scan_report(report, quiet_if_unchanged=True)


def _note_why_empty(text: str, is_narrowed: bool) -> None:
    from crossview.index.terms import phrases_of

    if phrases_of(text):
        note("No file has that phrase.")
    elif is_narrowed:
        note("No file was taken then or there.")
    else:
        note("There is no photo or video to search there.")


def _show_hits(hits: list[Hit], as_json: bool, heading: str | None) -> None:
    if heading:
        show("")
        show(heading)
    if as_json:
        for hit in hits:
            show_json(hit)
        return
    has_dividers = results_reach_a_terminal()
    if not has_dividers:  # a program expects one result on each line
        _note_weak_hits(hits)
    span_width = max((len(_format_span(hit)) for hit in hits), default=0)
    previous = None
    for hit in hits:
        if has_dividers:
            _show_divider_between(previous, hit)
        show(_format_hit(hit, span_width))
        previous = hit


def _show_divider_between(previous: Hit | None, hit: Hit) -> None:
    """Print a divider if the weak matches begin at this hit."""
    if hit.confident:
        return
    if previous is None:
        show("-- nothing matches well; these are the closest --")
    elif previous.confident:
        show("-- weaker matches --")


def _note_weak_hits(hits: list[Hit]) -> None:
    confident_count = sum(hit.confident for hit in hits)
    if confident_count == len(hits):
        return
    if confident_count == 0:
        note("Nothing matches well; these are the closest.")
    else:
        note(f"Good matches: {confident_count} of {len(hits)}. The rest are weaker matches.")


def _format_hit(hit: Hit, span_width: int) -> str:
    span = _format_span(hit).ljust(span_width)
    line = f"{hit.score:6.3f}  {span}  {hit.path}"
    remarks = _remarks_on(hit)
    if remarks:
        line += f"  ({'; '.join(remarks)})"
    return line


def _remarks_on(hit: Hit) -> list[str]:
    remarks = []
    if not hit.online:
        remarks.append("offline")
    if hit.words:
        remarks.append(f"{hit.found_by}: “{_abridged(hit.words)}”")
    if hit.found_by == "footage":
        remarks.append("same footage")
    if hit.moments:
        other_spans = [_format_span(moment) for moment in hit.moments[:_OTHER_MOMENTS_SHOWN]]
        remarks.append(f"also {', '.join(other_spans)}")
    if hit.copies:
        remarks.append(f"{len(hit.copies) + 1} copies")
    return remarks + _remarks_from_tags(hit)


def _remarks_from_tags(hit: Hit) -> list[str]:
    """Return what the owner wrote about a file, unless it is shown already as the reason."""
    remarks = []
    caption = hit.title or hit.caption
    if caption and hit.found_by != "caption":
        remarks.append(f"“{_abridged(caption)}”")
    for names in (", ".join(hit.people), hit.place):
        if names and names != hit.words:
            remarks.append(_abridged(names))
    return remarks


def _abridged(text: str) -> str:
    one_line = " ".join(text.split())
    if len(one_line) <= _MAX_REMARK_CHARACTERS:
        return one_line
    return one_line[:_MAX_REMARK_CHARACTERS] + "…"


def _format_span(moment: Hit | Moment) -> str:
    if moment.start is None or moment.end is None:
        return "photo"
    end_s = math.ceil(moment.end - _END_TOLERANCE_S)
    return f"{clock(moment.start)}-{clock(end_s)}"
