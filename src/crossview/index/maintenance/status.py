"""A summary of an index."""

import contextlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from crossview.errors import Failure
from crossview.index.store.schemas import TRACKS
from crossview.index.store.store import Store


@dataclass(frozen=True)
class RootStatus:
    path: Path
    online: bool
    files: int
    exclude: list[str]
    forgotten: list[Path]
    speech: bool  # in some or all of it


@dataclass(frozen=True)
class Status:
    index: Path
    model: str | None = None
    fingerprint: str | None = None
    photos: int = 0
    videos: int = 0
    audio: int = 0
    bytes: int = 0
    roots: list[RootStatus] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    previous_model: str | None = None
    parts: list[str] = field(default_factory=list)


def read_status(store: Store) -> Status:
    settings = store.settings()
    if settings is None:
        return Status(store.folder)
    entries, roots, failed, counts = store.entries(), [], [], Counter[str]()
    kinds = dict(zip(*store.read("contents", ["content", "kind"]).to_pydict().values()))
    for root in settings.roots:
        own = [entry for entry in entries if entry.root == root.id]
        present = [entry for entry in own if entry.state == "present"]
        counts.update(kinds.get(entry.content, "") for entry in present)
        failed += [
            Failure(Path(root.path, entry.relative), entry.error) for entry in own if entry.error
        ]
        globs = [
            f"{glob} in {folder}" if folder else glob
            for folder in root.exclude
            for glob in root.exclude[folder]
        ]
        forgotten = [Path(root.path, relative) for relative in root.forgotten]
        roots.append(
            RootStatus(
                Path(root.path),
                root.is_online(present),
                len(present),
                globs,
                forgotten,
                any(root.speech.values()),
            )
        )
    paths = {root.id: root.path for root in settings.roots}
    for row in store.read(
        "words", ["content", "source", "faults"], "array_length(faults) > 0"
    ).to_pylist():
        for entry in (
            p for p in entries if p.content == row["content"] and row["source"] in (TRACKS, p.id)
        ):
            video = Path(paths[entry.root], entry.relative)
            failed += [
                Failure(video if row["source"] == TRACKS else video.with_name(n), why)
                for n, why in row["faults"]
            ]
    size = 0
    for file in store.folder.glob("*.lance/data/*"):
        with contextlib.suppress(FileNotFoundError):  # the writer may be tidying up
            size += file.stat().st_size
    previous = settings.previous[1] if settings.previous else None
    return Status(
        store.folder,
        settings.model_name,
        settings.fingerprint,
        counts["photo"],
        counts["video"],
        counts["audio"],
        size,
        roots,
        failed,
        previous,
        list(settings.parts),
    )
