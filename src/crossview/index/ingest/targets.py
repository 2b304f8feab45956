"""The paths that a user names, as roots know them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crossview.errors import UsageError
from crossview.index.store.roots import Root, enclosing, roots_by_path
from crossview.media.files import is_audio, media_kind
from crossview.media.walk import Walk
from crossview.storage import PathLike, absolute


class Target(NamedTuple):
    """A folder or file to scan."""

    root: Root
    below: str  # its path in that root, which is "" for the root itself


def spellings_of_all(paths: Iterable[PathLike], roots: list[Root]) -> list[list[Path]]:
    """Give each path's real spelling and, if a link inside a root leads to it, a scan's.

    The spelling that the index knows comes first.
    """

    @cache
    def root_folders() -> set[str]:
        return {root.path for root in roots if root.only is None}

    def is_in_a_root(path: Path) -> bool:
        return any(str(folder) in root_folders() for folder in (path, *path.parents))

    def spell(path: PathLike) -> list[Path]:
        real = absolute(path)
        typed = Path(os.path.abspath(os.path.expanduser(path)))
        if typed == real:
            return [real]
        for above in reversed(typed.parents):
            linked = absolute(above) / typed.relative_to(above)
            if linked != real and is_in_a_root(absolute(above)):
                return [real, linked] if is_in_a_root(real) else [linked, real]
        return [real]

    return [spell(path) for path in paths]


def check_paths(paths: list[Path], roots: list[Root], speech: bool | None) -> None:
    if not paths and not roots:
        raise UsageError("The index has no folders yet; name one to add.")
    by_path = roots_by_path(roots)
    for path in paths:
        around = by_path.at_or_above(path)
        if path.is_file() and is_audio(path):
            if not speech and not any(root.hears(root.relative(path) or "") for root in around):
                raise UsageError(
                    f"{path} is an audio file; add --speech to index what is said in it."
                )
        elif path.is_file() and not media_kind(path):
            raise UsageError(f"{path} is not a photo or a video, going by its extension.")
        # Below a root with no media left, a missing path may be on a drive that is away.
        if not path.exists() and all(
            any(Walk(Path(root.path), with_audio=True)) for root in around
        ):
            raise UsageError(f"There is no folder or file {path}.")


def distinct(targets: list[Target], roots: list[Root]) -> list[Target]:
    """Leave out the roots that were absorbed meanwhile, and the paths that lie inside another."""
    named: dict[str, set[str]] = defaultdict(set)
    for root, below in targets:
        named[root.id].add(below)
    return [
        Target(root, below)
        for root in roots
        for below in sorted(named[root.id])
        if named[root.id].isdisjoint(enclosing(below)[1:])
    ]
