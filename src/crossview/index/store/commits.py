"""The commit record of a table: which of its files are safely on the disk, and their checksums.

LanceDB neither forces its files to the disk nor checks them when it reads. So each write ends with a commit
of our own, and only a committed version is ever read. Whatever a kill or a power cut leaves beyond it is
deleted by the next writer.

A LanceDB table is a folder. Its rows are in `data/`, a version is a manifest in `_versions/` that lists data
files, and `_deletions/` tells which of their rows are deleted. None of these files changes once it is written.
"""

import base64
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from crossview.checksums import CHEAP_BYTES, FileChecksum, Stamp, is_intact, stamp_of, with_checksum
from crossview.storage import make_folder, read_derived, replacing, sync, sync_folder, write_json

_SUBFOLDERS = ("data", "_deletions", "_transactions", "_versions")
_VERSION_HINT = "_versions/latest_version_hint.json"  # LanceDB rewrites it, and does not rely on it
_MANIFEST_ENDING = b"LANC"
_LAST_VERSION = (
    2**64 - 1
)  # manifests are numbered down from here, so that the newest is listed first


@dataclass(frozen=True)
class Commit:
    """Files are named by their path within the table's folder."""

    version: int
    files: dict[str, FileChecksum]
    spares: dict[str, bytes]  # copies of the small files without which no row can be read
    compacted_version: int = 0
    is_cleaning_up: bool = (
        False  # the files of older versions are being deleted, so some may be gone
    )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            version=stored["version"],
            files={name: FileChecksum.from_json(each) for name, each in stored["files"].items()},
            spares={name: base64.b64decode(text) for name, text in stored["spares"].items()},
            compacted_version=stored["compacted_version"],
            is_cleaning_up=stored["is_cleaning_up"],
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "version": self.version,
            "files": {name: each.to_json() for name, each in self.files.items()},
            "spares": {name: base64.b64encode(data).decode() for name, data in self.spares.items()},
            "compacted_version": self.compacted_version,
            "is_cleaning_up": self.is_cleaning_up,
        }

    @property
    def manifest_checksum(self) -> str:
        return "".join(self.files[_manifest_name(self.version)].blocks)

    @property
    def data_files(self) -> list[str]:
        return [name for name in self.files if name.startswith("data/")]

    @property
    def files_to_read(self) -> list[str]:
        """The others serve older versions only."""
        return [*self.spares, *self.data_files]


class TableFiles:
    """One table's folder and its commit record. Nothing here needs LanceDB, which is slow to import."""

    def __init__(self, index_folder: Path, name: str) -> None:
        self.folder = index_folder / f"{name}.lance"
        self.record = index_folder / "commits" / f"{name}.json"
        self._found_whole: dict[
            str, Stamp
        ] = {}  # the files that this process has read, as they were then

    def last_commit(self) -> Commit | None:
        """Return None if the record is absent or damaged."""
        stored = read_derived(self.record)
        return Commit.from_json(stored) if is_intact(stored) else None

    def newest_version(self) -> int | None:
        """Return the newest version whose manifest was written to its end, committed or not."""
        for manifest in self._manifests():
            if _is_whole_manifest(manifest):
                return _LAST_VERSION - int(manifest.stem)
        return None

    def commit(self, version: int, earlier: Commit | None, may_lack_files: bool = False) -> Commit:
        """Force the files that are new since `earlier` to the disk, and then record them all."""
        known = earlier.files if earlier else {}
        files = {}
        for name in self._names():
            if name in known:
                files[name] = self._with_current_stamp(name, known[name])
            else:
                sync(self.folder / name)
                files[name] = FileChecksum.of(self.folder / name)
                self._found_whole[name] = files[name].stamp
        self._sync_folders()

        essential = [
            _manifest_name(version),
            *(name for name in files if name.startswith("_deletions/")),
        ]
        known_spares = earlier.spares if earlier else {}
        spares = {
            name: known_spares.get(name) or (self.folder / name).read_bytes() for name in essential
        }
        if earlier and not may_lack_files:  # a file that vanished by itself must stay known as lost
            files |= {name: known[name] for name in earlier.data_files if name not in files}
        return self.save(
            Commit(version, files, spares, earlier.compacted_version if earlier else 0)
        )

    def save(self, commit: Commit) -> Commit:
        make_folder(self.record.parent)
        write_json(self.record, with_checksum(commit.to_json()))
        return commit

    def damaged(self, commit: Commit, names: list[str], thorough: bool = False) -> list[str]:
        """List those of these files that are lost or changed.

        Unless thorough, a file is read once a process, and in a large table only if it was written to.
        """
        is_large = sum(each.size for each in commit.files.values()) > CHEAP_BYTES
        damaged = []
        for name in names:
            try:
                stamp = stamp_of(self.folder / name)
            except FileNotFoundError:
                if not commit.is_cleaning_up or name == _manifest_name(commit.version):
                    damaged.append(name)
                continue
            checksum = commit.files[name]
            is_trusted = self._found_whole.get(name) == stamp or (
                is_large and checksum.stamp == stamp
            )
            if is_trusted and not thorough:
                continue
            if stamp[0] == checksum.size and checksum.matches(self.folder / name):
                self._found_whole[name] = stamp
            else:
                self._found_whole.pop(name, None)
                damaged.append(name)
        return damaged

    def replaced_data_files(self, commit: Commit, newer_version: int) -> list[str]:
        """List the data files that a newer version no longer uses. A manifest holds their names as plain text."""
        manifest = (self.folder / _manifest_name(newer_version)).read_bytes()
        return [
            name
            for name in commit.data_files
            if name.removeprefix("data/").encode() not in manifest
        ]

    def roll_back(self, commit: Commit, thorough: bool = False) -> Commit:
        """Make the folder what was committed, but for damaged data files. It needs the writer's lock."""
        small_files = [name for name in commit.files if not name.startswith("data/")]
        damaged = self.damaged(commit, small_files, thorough)
        restorable = [
            name for name in commit.spares if name in damaged or not (self.folder / name).exists()
        ]
        useless = [name for name in damaged if name not in commit.spares]
        uncommitted = [name for name in self._names() if name not in commit.files]

        for name in restorable:
            make_folder((self.folder / name).parent)
            with replacing(self.folder / name) as draft:
                draft.write_bytes(commit.spares[name])
        self.delete([*uncommitted, *useless])
        if useless:
            files = {name: each for name, each in commit.files.items() if name not in useless}
            return self.save(replace(commit, files=files))
        return commit

    def delete_torn_manifests(self) -> None:
        """Without a commit to go back to, the last good version is the newest with a whole manifest."""
        torn = [manifest for manifest in self._manifests() if not _is_whole_manifest(manifest)]
        self.delete([f"_versions/{manifest.name}" for manifest in torn])

    def delete_older_manifests(self, version: int) -> None:
        names = [f"_versions/{manifest.name}" for manifest in self._manifests()]
        self.delete([name for name in names if name != _manifest_name(version)])

    def delete(self, names: list[str]) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)
        if names:
            self._sync_folders()

    def _with_current_stamp(self, name: str, checksum: FileChecksum) -> FileChecksum:
        """Copying an index changes every stamp. Noting the new ones spares later readers the hashing."""
        return replace(checksum, stamp=self._found_whole.get(name, checksum.stamp))

    def _names(self) -> list[str]:
        names = []
        for subfolder in _SUBFOLDERS:
            if (self.folder / subfolder).is_dir():
                names += [
                    f"{subfolder}/{name}" for name in sorted(os.listdir(self.folder / subfolder))
                ]
        return [name for name in names if name != _VERSION_HINT]

    def _manifests(self) -> list[Path]:
        """The newest comes first."""
        return sorted(self.folder.glob("_versions/[0-9]*.manifest"))

    def _sync_folders(self) -> None:
        for folder in (
            *(self.folder / name for name in _SUBFOLDERS),
            self.folder,
            self.folder.parent,
        ):
            if folder.is_dir():
                sync_folder(folder)


def _manifest_name(version: int) -> str:
    return f"_versions/{_LAST_VERSION - version:020}.manifest"


def _is_whole_manifest(file: Path) -> bool:
    try:
        return file.read_bytes().endswith(_MANIFEST_ENDING)
    except FileNotFoundError:  # a writer is cleaning up
        return False
