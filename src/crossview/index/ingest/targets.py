"""From the paths that a user names to the targets of a scan: spelling them, and checking them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from crossview.errors import UsageError
from crossview.index.store.roots import Root, enclosing, roots_by_path
from crossview.media.files import is_audio, media_kind
from crossview.media.walk import Walk
from crossview.storage import PathLike, absolute, spelled_as_on_disk


class Target(NamedTuple):
    """A folder or file to scan."""

    root: Root
    below: str  # its path in that root, which is "" for the root itself


def path_in_root(root: Root, path: Path) -> str:
    """Return the relative form of a path that is known to lie at or below the root."""
    return root.relative(path) or ""


def has_media(path: Path) -> bool:
    """Tell whether the path is a photo, video or audio file, or a folder with one below it."""
    return Walk(path, with_audio=True).finds_media()


def spellings_of_all(paths: Iterable[PathLike], roots: list[Root]) -> list[list[Path]]:
    """Return for each path the ways in which the index may spell it, the likelier one first.

    A path is normally spelled with its links resolved. But a scan keeps the name of a link that it
    follows inside a root. If the root /photos has a link `old` to /archive, then /photos/old/a.jpg
    is spelled both as it was typed and as /archive/a.jpg.
    """
    root_folders = {root.path for root in roots if root.only is None}
    return [_spellings_of(path, root_folders) for path in paths]


def _spellings_of(path: PathLike, root_folders: set[str]) -> list[Path]:
    resolved = absolute(path)
    typed = spelled_as_on_disk(os.path.abspath(os.path.expanduser(path)))
    if typed == resolved:
        return [resolved]

    # Resolve more and more of the path, from the top down, until that much of it lies in a root.
    for folder in reversed(typed.parents):
        resolved_folder = absolute(folder)
        as_scanned = resolved_folder / typed.relative_to(folder)
        if as_scanned != resolved and _is_in_a_root(resolved_folder, root_folders):
            if _is_in_a_root(resolved, root_folders):
                return [resolved, as_scanned]
            return [as_scanned, resolved]
    return [resolved]


def _is_in_a_root(path: Path, root_folders: set[str]) -> bool:
    return any(str(folder) in root_folders for folder in (path, *path.parents))


def check_paths(paths: list[Path], roots: list[Root], speech: bool | None) -> None:
    """Refuse a request with nothing to scan, or with a path that cannot be indexed."""
    if not paths and not roots:
        raise UsageError("The index has no folders yet; name one to add.")
    by_path = roots_by_path(roots)
    for path in paths:
        outer_roots = by_path.at_or_above(path)
        if path.is_file():
            _check_file(path, outer_roots, speech)
        elif not path.exists():
            # Below a root with no media left, a missing path may be on a drive that is away.
            may_be_away = any(not has_media(Path(root.path)) for root in outer_roots)
            if not may_be_away:
                raise UsageError(f"There is no folder or file {path}.")


def _check_file(file: Path, outer_roots: list[Root], speech: bool | None) -> None:
    if is_audio(file):
        was_speech_chosen = any(root.transcribes(path_in_root(root, file)) for root in outer_roots)
        if not speech and not was_speech_chosen:
            raise UsageError(f"{file} is an audio file; add --speech to index what is said in it.")
    elif not media_kind(file):
        raise UsageError(f"{file} is not a photo or a video, going by its extension.")


def outermost_targets(targets: list[Target], roots: list[Root]) -> list[Target]:
    """Return the targets so that no file is walked twice, in the order of the index's roots.

    That leaves out the targets that lie inside another, and those whose root was absorbed.
    """
    paths_by_root_id: dict[str, set[str]] = defaultdict(set)
    for target in targets:
        paths_by_root_id[target.root.id].add(target.below)

    outermost = []
    for root in roots:
        paths = paths_by_root_id[root.id]
        for below in sorted(paths):
            folders_above = enclosing(below)[1:]
            if paths.isdisjoint(folders_above):
                outermost.append(Target(root, below))
    return outermost
