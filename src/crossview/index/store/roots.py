"""A folder that the user added: what is left out of it, and whether its drive is here."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from crossview.index.store.path_map import PathMap
from crossview.index.store.schemas import FileEntry
from crossview.media.files import is_audio
from crossview.media.walk import Walk, is_passed_over

_SAMPLE_SIZE = 32


def is_within(relative: str, folder: str) -> bool:
    """Both are relative to a root, which is itself ""."""
    return not folder or relative == folder or relative.startswith(folder + "/")


def joined(folder: str, relative: str) -> str:
    return "/".join(filter(None, (folder, relative)))


def enclosing(relative: str) -> list[str]:
    """List a relative path and the folders that hold it, the nearest first and the root last."""
    paths = [relative]
    while relative:
        relative = relative.rpartition("/")[0]
        paths.append(relative)
    return paths


def folder_identity(path: Path) -> list[int]:
    """Survives a rename and, on most file systems, a remount."""
    volume = os.statvfs(path).f_fsid if hasattr(os, "statvfs") else path.stat().st_dev
    return [volume, path.stat().st_ino]


@dataclass
class Root:
    """Paths in it are relative, so that all of it holds when the folder turns up somewhere else."""

    id: str
    path: str
    identity: list[int]
    only: set[str] | None = None  # when single files were added, and not their folder
    exclude: dict[str, list[str]] = field(
        default_factory=dict
    )  # by the folder that they were given for
    forgotten: dict[str, list[str]] = field(
        default_factory=dict
    )  # with their contents, to know them if moved
    mounts: list[str] = field(default_factory=list)
    speech: dict[str, bool] = field(
        default_factory=dict
    )  # by the folder or file that it was chosen for

    def relative(self, path: Path) -> str | None:
        return (
            "/".join(path.relative_to(self.path).parts) if path.is_relative_to(self.path) else None
        )

    def walk(self, below: str = "") -> Walk:
        has_rules = (
            self.forgotten or self.only is not None or self.speech or any(self.exclude.values())
        )
        return Walk(
            Path(self.path),
            self.is_excluded if has_rules else None,
            below,
            with_audio=any(self.speech.values()),
        )

    def hears(self, relative: str) -> bool:
        """Whether speech is transcribed there, and audio files count. The nearest choice above it holds."""
        for path in enclosing(relative):
            if path in self.speech:
                return self.speech[path]
        return False

    def is_excluded(self, relative: str) -> bool:
        if relative in self.forgotten or (self.only is not None and relative not in self.only):
            return True
        if self.speech and is_audio(relative) and not self.hears(relative):
            return True
        return bool(self.exclude) and any(
            _matches(glob, relative.removeprefix(folder).lstrip("/"), f"{self.path}/{relative}")
            for folder in enclosing(relative)[1:]
            for glob in self.exclude.get(folder, ())
        )

    def reaches(self, relative: str) -> bool:
        """Whether a walk of the root gets to this path."""
        names = relative.split("/") if relative else []
        steps = ("/".join(names[: count + 1]) for count in range(len(names)))
        return not any(map(is_passed_over, names)) and not any(map(self.is_excluded, steps))

    def is_same_folder(self, path: Path, entries: Sequence[FileEntry]) -> bool:
        """Whether what stands at path is this root. Nothing is written to a drive to mark it, so its
        files have to vouch for it where the system's word is not enough."""
        if not path.is_dir():
            return False
        sample = entries[:: max(1, len(entries) // _SAMPLE_SIZE)]
        found = sum(has_file(path, entry) for entry in sample)
        if folder_identity(path) != self.identity:
            return 2 * found >= len(sample)
        # Memory cards all have one identity, so on them at least one file has to be there still.
        return (
            found > 0
            or not _is_card(path)
            or not entries
            or any(has_file(path, entry) for entry in entries)
        )

    def is_online(self, entries: Sequence[FileEntry]) -> bool:
        """An emptied folder is what an unplugged drive leaves behind. places: the root's present files."""
        path = Path(self.path)
        return self.is_same_folder(path, entries) and (
            not entries or any(Walk(path, with_audio=True))
        )

    def away_mounts(self) -> list[str]:
        """Folders inside the root that are drives of their own, and are unplugged."""
        return [
            mount
            for mount in self.mounts
            if not any(Walk(Path(self.path), below=mount, with_audio=True))
        ]


def roots_by_path(roots: Iterable[Root]) -> PathMap[Root]:
    by_path = PathMap[Root]()
    for root in roots:
        by_path.add(Path(root.path), root)
    return by_path


def why_offline(folder: Path) -> str:
    """Say what stands in the place of an offline folder, what that can mean, and what to do."""
    if not os.path.isdir(folder):
        return (
            f"{folder} is missing: its drive is not connected, or it was moved or deleted. "
            "Connect the drive, index the folder at its new place, or forget it if it is gone for good."
        )
    if not os.access(folder, os.R_OK | os.X_OK):
        return f"{folder} cannot be read. Change its permissions, or forget it."
    if not any(Walk(folder, with_audio=True)):
        return (
            f"{folder} is empty of media: its files were deleted or moved, or its drive is away. "
            "If they were deleted, forget the folder; if not, connect the drive or index their new place."
        )
    return (
        f"{folder} holds other files than were indexed: another drive is there, or the folder was replaced. "
        "Connect the earlier drive, or forget the folder if its files are gone for good."
    )


def why_file_is_offline(file: Path, roots: Iterable[Root]) -> str:
    """Explain the same for the drive or the root that an offline file belongs to."""
    folders = [file.parent]
    for root in roots_by_path(roots).at_or_above(file):
        mounts = [Path(root.path, mount) for mount in root.away_mounts()]
        folders += [folder for folder in (Path(root.path), *mounts) if file.is_relative_to(folder)]
    # The topmost folder that has nothing left is the one that a drive would be mounted on.
    bare = [folder for folder in folders if not any(Walk(folder, with_audio=True))]
    return why_offline(min(bare or folders, key=lambda folder: len(folder.parts)))


def has_file(folder: str | Path, entry: FileEntry) -> bool:
    try:
        return os.stat(os.path.join(folder, entry.relative)).st_size == entry.size
    except OSError:
        return False


def _is_card(path: Path) -> bool:
    """Whether the file system may be FAT, whose identity on Linux is merely the slot that it is in."""
    return hasattr(os, "statvfs") and os.statvfs(path).f_fsid in (0, path.stat().st_dev)


def _matches(glob: str, relative: str, absolute: str) -> bool:
    """A glob without a slash names a file or folder at any depth; one with a slash names a path."""
    glob, relative, absolute = (
        unicodedata.normalize("NFC", text).replace("\\", "/").casefold()
        for text in (os.path.expanduser(glob), relative, absolute)
    )
    glob = glob.removeprefix("./").rstrip("/")
    if "/" not in glob:
        relative = relative.rpartition("/")[2]
    # Equality too, for a name with brackets in it that was typed as it is.
    return any(
        text == glob or fnmatchcase(text, glob) or fnmatchcase(text, glob.replace("**/", ""))
        for text in ((relative, absolute) if os.path.isabs(glob) else (relative, "/" + relative))
    )
