"""Vectors for files that need not be in an index: taken from it where it has them, else computed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from crossview.errors import UnreadableError
from crossview.index.pipeline import Frame, InThreads, decode, encode
from crossview.index.ranking import Item
from crossview.index.scan import Failure
from crossview.index.snapshot import read_gallery
from crossview.index.store import Store
from crossview.media.files import content_id
from crossview.models.encoder import Encoder
from crossview.progress import Bar


@dataclass
class Items:
    contents: dict[Path, str] = field(default_factory=dict)  # of the files that could be read
    by_content: dict[str, Item] = field(default_factory=dict)
    failed: list[Failure] = field(default_factory=list)


def gather_items(encoder: Encoder, paths: Iterable[Path], store: Store | None) -> Items:
    """The index is only read."""
    items = Items()
    for path in Bar(list(dict.fromkeys(paths)), desc="Looking at files", unit="file"):
        try:
            items.contents[path] = content_id(path)
        except UnreadableError as error:
            items.failed.append(Failure(path, error.cause))

    settings = store.settings() if store else None
    if store and settings and settings.fingerprint == encoder.model.image.fingerprint:
        contents, gallery = read_gallery(store, settings.fingerprint, set(items.contents.values()))
        items.by_content = {content: gallery.item(number) for number, content in enumerate(contents)}

    new = {content: path for path, content in items.contents.items() if content not in items.by_content}
    frames, causes = defaultdict(list), {}
    with (
        InThreads(lambda content: decode(encoder, new[content], content), new) as events,
        Bar(desc="Encoding", total=len(new), unit="file") as bar,
    ):
        for event in encode(encoder, events):
            if isinstance(event, Frame):
                frames[event.content].append((event.vector, (event.time_s, event.start_s, event.end_s)))
                continue
            bar.update()
            if isinstance(event.outcome, UnreadableError):
                causes[event.content] = event.outcome.cause
            else:
                items.by_content[event.content] = Item(*map(np.array, zip(*frames.pop(event.content))))
    items.failed += [
        Failure(path, causes[content]) for path, content in items.contents.items() if content in causes
    ]
    items.contents = {path: content for path, content in items.contents.items() if content not in causes}
    return items
