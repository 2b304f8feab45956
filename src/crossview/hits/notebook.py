"""Hits as a grid of pictures, in HTML that a notebook shows.

A hit is a plain value, with no tie to its index. But its content id names the same picture in every
index, so its thumbnail is asked of those that this process has opened.
"""

import base64
import contextlib
import html
from collections.abc import Callable, Sequence
from pathlib import Path

from crossview.errors import CrossviewError
from crossview.hits import Hit
from crossview.hits.wording import is_by_date, rank_in_words, remarks_on, span_in_words

MAX_HITS_SHOWN = 60  # the pictures are saved in the notebook's file

# Gives a JPEG for each hit, or no bytes for one that it does not have.
ThumbnailReader = Callable[[Sequence[Hit]], list[bytes]]

# Without these, a notebook would set whatever stands between two dollar signs as a formula.
_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"
_GRID_STYLE = "display:flex;flex-wrap:wrap;gap:12px"
_TILE_STYLE = "margin:0;width:200px;font-size:12px;line-height:1.3;overflow-wrap:anywhere"
_PICTURE_STYLE = "display:block;width:200px;height:150px;object-fit:contain"

_readers_by_index: dict[Path, ThumbnailReader] = {}


def offer_thumbnails(index_folder: Path, reader: ThumbnailReader) -> None:
    """Let hits be shown with this index's thumbnails. The reader is kept until the process ends."""
    _readers_by_index.pop(index_folder, None)  # so that it becomes the latest
    _readers_by_index[index_folder] = reader


def as_html(hits: Sequence[Hit]) -> str:
    """Return the first hits as tiles, and say how many more there are."""
    if not hits:
        return "<p>No hits.</p>"
    shown = hits[:MAX_HITS_SHOWN]
    by_date = is_by_date(shown)
    tiles = [_tile(hit, jpeg, by_date) for hit, jpeg in zip(shown, _thumbnails(shown))]
    grid = f'<div class="{_NO_FORMULAS}" style="{_GRID_STYLE}">{"".join(tiles)}</div>'
    if len(shown) == len(hits):
        return grid
    return f"{grid}<p>The first {len(shown)} of {len(hits):,} hits.</p>"


def _thumbnails(hits: Sequence[Hit]) -> list[bytes]:
    """Ask the latest index first, and the others only for what it lacks."""
    jpegs = [b""] * len(hits)
    for reader in reversed(list(_readers_by_index.values())):
        with contextlib.suppress(CrossviewError, OSError):  # that index may be gone by now
            jpegs = [known or read for known, read in zip(jpegs, reader(hits))]
        if all(jpegs):
            break
    return jpegs


def _tile(hit: Hit, jpeg: bytes, by_date: bool) -> str:
    picture = ""
    if jpeg:
        address = "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
        picture = f'<img src="{address}" alt="" style="{_PICTURE_STYLE}">'

    facts = [rank_in_words(hit, by_date).strip()]
    if hit.kind != "photo":
        facts.append(span_in_words(hit))
    if not hit.confident:
        facts.append("weaker match")
    facts += remarks_on(hit, by_date)
    caption = f"<b>{_as_text(hit.path.name)}</b><br>{_as_text(' · '.join(facts))}"
    return (
        f'<figure title="{_as_text(str(hit.path))}" style="{_TILE_STYLE}">'
        f"{picture}<figcaption>{caption}</figcaption></figure>"
    )


def _as_text(text: str) -> str:
    """Escape the markup, and replace the bytes of a name that is not UTF-8."""
    return html.escape(text.encode(errors="replace").decode())
