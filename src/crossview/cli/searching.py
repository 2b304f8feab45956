"""The command that searches."""

import math
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import crossview
from crossview.cli.library import tell
from crossview.cli.options import AsJson, Exclusions, IndexFolder, ModelName, Rerank
from crossview.cli.output import clock, note, results_reach_a_terminal, show, show_json
from crossview.errors import UsageError
from crossview.hits import Hit, Moment
from crossview.index.search.relay import ask_server
from crossview.storage import absolute, index_location


def search(
    words: Annotated[
        list[str] | None, Argument(metavar="[TEXT]", help="A description, in any language.")
    ] = None,
    like: Annotated[
        Path | None, Option(metavar="FILE", help="Find what looks like this photo or clip.")
    ] = None,
    span: Annotated[
        str | None, Option(metavar="START-END", help="Only that part of the clip: 1:05-1:12.")
    ] = None,
    scan: Annotated[
        Path | None,
        Option("--in", metavar="PATH", help="Update this folder, and search only there."),
    ] = None,
    under: Annotated[
        Path | None, Option(metavar="PATH", help="Search only there, without scanning.")
    ] = None,
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help="photo, video or audio.")
    ] = None,
    after: Annotated[
        str | None, Option(metavar="DATE", help="Taken on or after 2024, 2024-07 or 2024-07-31.")
    ] = None,
    before: Annotated[
        str | None, Option(metavar="DATE", help="Taken before that year, month or day.")
    ] = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many results.")] = 10,
    export: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write the hits to a new .otio, .edl or .csv."),
    ] = None,
    rerank: Rerank = True,
    exclude: Exclusions = None,
    model: ModelName = None,
    index_folder: IndexFolder = None,
    as_json: AsJson = False,
) -> None:
    """Print the photos and the moments of videos that match best."""
    text, folder = " ".join(words or []), index_location(index_folder)
    within = os.path.abspath(os.path.expanduser(where)) if (where := under or scan) else None
    request: dict[str, Any] = {"kind": kind, "under": within, "after": after, "before": before}
    is_plain = not any((like, span, scan, export, exclude, model))
    if is_plain and (hits := ask_server(folder, text=text, k=k, rerank=rerank, **request)):
        _show_hits(hits, as_json)
        return
    if text and not model:
        from crossview.index.search.preload import load_text_tower

        load_text_tower(folder)

    from crossview.data.manifests import parse_span
    from crossview.export.timelines import timeline_format
    from crossview.index.search.query import check_query
    from crossview.index.snapshot.filters import Filters
    from crossview.index.store.store import BusyError
    from crossview.index.terms import phrases_of

    times = parse_span(span) if span else None
    check_query(text, like, k, times)  # now, and not after an hour of indexing
    Filters.parse(**request)
    if scan and under and not absolute(under).is_relative_to(absolute(scan)):
        raise UsageError("--under has to lie inside the folder given with --in.")
    if export and timeline_format(export.name) and (export.exists() or not export.parent.is_dir()):
        raise UsageError(
            f"{export} exists already, or its folder does not; give --export a new file."
        )
    if exclude and not scan:
        raise UsageError("--exclude needs a folder to apply to; give one with --in.")
    library = crossview.Index(folder, model)
    if scan:
        try:
            tell(library.add([scan], exclude), quiet_if_unchanged=True)
        except BusyError:
            note(
                "Another crossview is writing to the index, so this searches what is there so far."
            )
    elif not library.store.exists():
        raise UsageError(
            f"There is no index at {library.folder} yet; add --in FOLDER, or run crossview index FOLDER."
        )

    hits = library.search(text, k, like=like, span=times, rerank=rerank, **request)
    if not hits:
        note(
            "No file has that phrase."
            if phrases_of(text)
            else "There is no photo or video to search there."
        )
    _show_hits(hits, as_json)
    if export:
        export.write_bytes(library.timeline(hits, export.name))


def _show_hits(hits: list[Hit], as_json: bool) -> None:
    if as_json:
        for hit in hits:
            show_json(hit)
        return
    spans = [_span(hit) for hit in hits]
    width = max(map(len, spans), default=0)
    has_dividers = results_reach_a_terminal()
    if not has_dividers:  # a program expects one result on each line
        _note_weak_hits(hits)
    for number, (hit, span) in enumerate(zip(hits, spans)):
        if has_dividers and not hit.confident and (number == 0 or hits[number - 1].confident):
            show(
                "-- weaker matches --"
                if number
                else "-- nothing matches well; these are the closest --"
            )
        remarks = [] if hit.online else ["offline"]
        remarks += [f"{hit.found_by}: “{hit.words}”"] if hit.words else []
        remarks += ["same footage"] * (hit.found_by == "footage")
        remarks += [f"also {', '.join(map(_span, hit.moments[:3]))}"] if hit.moments else []
        remarks += [f"{len(hit.copies) + 1} copies"] if hit.copies else []
        show(
            f"{hit.score:6.3f}  {span:{width}}  {hit.path}"
            + (f"  ({'; '.join(remarks)})" if remarks else "")
        )


def _note_weak_hits(hits: list[Hit]) -> None:
    confident_count = sum(hit.confident for hit in hits)
    if confident_count == len(hits):
        return
    if confident_count == 0:
        note("Nothing matches well; these are the closest.")
    else:
        note(f"Good matches: {confident_count} of {len(hits)}. The rest are weaker matches.")


def _span(moment: Hit | Moment) -> str:
    if moment.start is None or moment.end is None:
        return "photo"
    return f"{clock(moment.start)}-{clock(math.ceil(moment.end - 0.05))}"
