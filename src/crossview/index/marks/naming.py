"""Teaching a name: from the files that the user gives to marks, and from marks to a list of names.

A name is kept as ordinary marks whose text is the name, and whose column `is_name` is true.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from crossview.errors import UnreadableError, UsageError
from crossview.hits import Hit
from crossview.index.marks.edited_files import content_at
from crossview.index.marks.marks import Mark, Marks
from crossview.index.snapshot.snapshot import Snapshot
from crossview.media.files import content_id_or_none, is_video
from crossview.media.photos import read_photo
from crossview.models.text import clean_text
from crossview.storage import PathLike, absolute, printable

MAX_NAME_CHARACTERS = 100

_SMALL_SIDE_PIXELS = 32  # enough to tell whether a file can be decoded

NameExample = PathLike | Hit


@dataclass(frozen=True)
class TaughtName:
    """A name that the index knows by examples."""

    name: str
    examples: int  # how many photos or moments show it
    wrong: int  # how many were marked as not showing it
    missing: int  # how many of all those count for nothing, as their files are not in the index

    @classmethod
    def of(cls, marks: Sequence[Mark], snapshot: Snapshot) -> "TaughtName":
        """Sum up the marks of one name."""
        right_count = sum(mark.relevant for mark in marks)
        indexed = [mark for mark in marks if snapshot.has_vectors(mark.content_id)]
        name = printable(marks[-1].text)
        return cls(name, right_count, len(marks) - right_count, len(marks) - len(indexed))


def teach_name(
    marks: Marks,
    snapshot: Snapshot,
    name: str,
    files: NameExample | Sequence[NameExample],
    wrong: NameExample | Sequence[NameExample],
) -> None:
    """Mark these files with a name. If one of them cannot serve, nothing is written."""
    name = " ".join(name.split())
    if not any(character.isalnum() for character in clean_text(name)):
        raise UsageError("A name needs a letter or a digit.")
    if len(name) > MAX_NAME_CHARACTERS:
        raise UsageError(f"A name can have at most {MAX_NAME_CHARACTERS} characters.")

    new_marks = [_mark_on(example, name, True, snapshot) for example in _listed(files)]
    new_marks += [_mark_on(example, name, False, snapshot) for example in _listed(wrong)]
    # Earlier right marks of these words become its examples too.
    earlier = [replace(mark, is_name=True) for mark in marks.about(name) if not mark.is_name]
    verdicts = {(mark.content_id, mark.span): mark for mark in [*marks.about(name), *new_marks]}
    if not any(mark.relevant for mark in verdicts.values()):
        raise UsageError(f"Give at least one photo or video that shows {name}.")
    marks.put_all([mark for mark in earlier if mark.content_id] + new_marks)


def _listed(examples: NameExample | Sequence[NameExample]) -> list[NameExample]:
    if isinstance(examples, str | os.PathLike | Hit):
        return [examples]
    return list(examples)


def _mark_on(example: NameExample, name: str, relevant: bool, snapshot: Snapshot) -> Mark:
    if not isinstance(example, Hit):
        path = absolute(example)
        return Mark(path, _content_of(path, snapshot), name, relevant, is_name=True)
    if example.kind == "audio":
        raise _no_picture_error(example.path)
    if not snapshot.has_vectors(example.content_id):
        raise UsageError(f"{example.path} is not in the index.")
    return Mark.of_hit(example, name, relevant, is_name=True)


def _content_of(path: Path, snapshot: Snapshot) -> str:
    """Return the id under which the index has a file or a copy of it, or say why it has none."""
    if os.path.isdir(path):
        raise UsageError(f"{path} is a folder; give the photos or videos themselves.")
    if os.path.isfile(path):  # its bytes decide, as it may have been replaced since the scan
        content = content_id_or_none(path)
    else:  # its drive may be away
        content = content_at(snapshot, path)
    if content and snapshot.has_vectors(content):
        return content

    if not os.path.isfile(path):
        raise UsageError(f"There is no file {path}.")
    if not _has_a_picture(path):
        raise _no_picture_error(path)
    raise UsageError(f"{path} is not in the index yet; add it with crossview index first.")


def _has_a_picture(path: Path) -> bool:
    try:
        if not is_video(path):
            read_photo(path, _SMALL_SIDE_PIXELS)
    except UnreadableError:
        return False
    return True


def _no_picture_error(path: Path) -> UsageError:
    return UsageError(f"{path} is not a photo or a video, so it cannot be an example.")
