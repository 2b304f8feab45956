"""The paths that a user names, as roots know them."""

import os
from pathlib import Path

from crossview.errors import UsageError
from crossview.index.roots import Root, is_within
from crossview.media.files import is_audio, media_kind
from crossview.media.walk import Walk
from crossview.storage import PathLike, absolute


def spellings(path: PathLike, roots: list[Root]) -> list[Path]:
    """The real path; and if a link inside a root leads to it, the name that a scan gives it. The known one first."""
    real, typed = absolute(path), Path(os.path.abspath(os.path.expanduser(path)))

    def is_in_a_root(candidate: Path) -> bool:
        return any(root.only is None and root.relative(candidate) is not None for root in roots)

    for above in reversed(typed.parents) if typed != real else []:
        if is_in_a_root(absolute(above)) and (linked := absolute(above) / typed.relative_to(above)) != real:
            return [real, linked] if is_in_a_root(real) else [linked, real]
    return [real]


def check_paths(paths: list[Path], roots: list[Root], speech: bool | None) -> None:
    if not paths and not roots:
        raise UsageError("The index has no folders yet; name one to add.")
    for path in paths:
        if path.is_file() and is_audio(path):
            if not speech and not any(root.hears(below) for root in roots if (below := root.relative(path))):
                raise UsageError(f"{path} is an audio file; add --speech to index what is said in it.")
        elif path.is_file() and not media_kind(path):
            raise UsageError(f"{path} is not a photo or a video, going by its extension.")
        around = (root for root in roots if root.relative(path) is not None)
        if not path.exists() and all(
            any(Walk(Path(root.path), with_audio=True)) for root in around
        ):  # else its drive is away
            raise UsageError(f"There is no folder or file {path}.")


def distinct(targets: list[tuple[Root, str]], roots: list[Root]) -> list[tuple[Root, str]]:
    """Without the roots that were absorbed meanwhile, and the paths that lie inside another."""
    kept: list[tuple[Root, str]] = []
    for root in roots:
        belows = {below for owner, below in targets if owner is root}
        folders = [below for below in belows if not media_kind(below)]
        kept += [(root, b) for b in sorted(belows) if not any(b != f and is_within(b, f) for f in folders)]
    return kept
