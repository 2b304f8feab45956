"""Finding boxes in MP4, QuickTime and CR3 files, for the tags that FFmpeg does not read.

Such a file is a row of *boxes*, each of which begins with its size and a four-letter type. Some
hold further boxes.
"""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

_HEADER = struct.Struct(">I4s")  # the size, which counts the header too, and the type
_LARGE_SIZE = struct.Struct(">Q")
_SIZE_FOLLOWS = 1
_UNTIL_THE_END = 0
_MAX_BOXES = 10_000  # at one level; a fragmented recording has its tags before the fragments
_MAX_READ_BYTES = 4 << 20


class Box(NamedTuple):
    """A box's type, and the offsets in the file between which its contents lie."""

    type: bytes
    start: int
    end: int


def boxes_in(file: BinaryIO, parent: Box | None = None) -> Iterator[Box]:
    """Yield the boxes inside a box, or at the top of the file. Stop at the first damaged one."""
    if parent is None:
        parent = Box(b"", 0, file.seek(0, os.SEEK_END))
    position = parent.start
    for _ in range(_MAX_BOXES):
        file.seek(position)
        header = file.read(_HEADER.size + _LARGE_SIZE.size).ljust(_HEADER.size + _LARGE_SIZE.size)
        size, box_type = _HEADER.unpack_from(header)
        start = position + _HEADER.size
        if size == _SIZE_FOLLOWS:
            (size,) = _LARGE_SIZE.unpack_from(header, _HEADER.size)
            start += _LARGE_SIZE.size
        elif size == _UNTIL_THE_END:
            size = parent.end - position

        end = position + size
        if not start <= end <= parent.end:
            return
        yield Box(box_type, start, end)
        position = end


def boxes_at(file: BinaryIO, *types: bytes) -> list[Box]:
    """Return the boxes that are reached through these types, such as b"moov" and then b"udta"."""
    parents: list[Box | None] = [None]
    found: list[Box] = []
    for box_type in types:
        children = [box for parent in parents for box in boxes_in(file, parent)]
        found = [box for box in children if box.type == box_type]
        parents = [*found]
    return found


def contents_of(file: BinaryIO, box: Box) -> bytes:
    """Return what a box holds, or only the start of a huge one."""
    file.seek(box.start)
    return file.read(min(box.end - box.start, _MAX_READ_BYTES))
