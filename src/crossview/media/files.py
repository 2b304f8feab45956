"""Media files of any kind: telling what they are, knowing them again, and reading their views."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from crossview.errors import UnreadableError
from crossview.media import raw
from crossview.media.audio import sound_facts, sound_sign
from crossview.media.facts import Facts, fallback_date
from crossview.media.photos import is_picture, read_photo
from crossview.media.sampling import View
from crossview.media.videos import Video

_EXTENSIONS = {
    "photo": "jpg jpeg jpe jfif mpo png apng webp heic heif hif avif tif tiff gif bmp " + raw.EXTENSIONS,
    "video": "mp4 m4v mov qt mkv webm avi wmv asf flv f4v mpg mpeg mpe m1v m2v m2p vob mod tod ts mts m2ts "
    "m2t 3gp 3g2 ogv ogm mxf dv divx rm rmvb wtv y4m nut ivf mjpeg mjpg h264 h265 hevc insv lrv",
}
_KINDS = {f".{extension}": kind for kind, names in _EXTENSIONS.items() for extension in names.split()}
_AUDIO = {f".{name}" for name in "mp3 m4a m4b aac wav flac ogg oga opus wma aif aiff amr mka caf".split()}  # noqa: SIM905

_WHOLE_VIDEO_BYTES = 8 << 20


def media_kind(name: str | Path) -> str | None:
    """ "photo" or "video" by the extension, or None for any other file."""
    name = str(name)
    return _KINDS.get(name[name.rfind(".") :].lower())  # a walk asks this of every file, and splitext is slow


def is_audio(name: str | Path) -> bool:
    return os.path.splitext(name)[1].lower() in _AUDIO


def content_id(path: Path) -> str:
    """A name for the file's bytes. A large video is known by its size and 4 MB from all over it."""
    try:
        with path.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if size <= _WHOLE_VIDEO_BYTES or media_kind(path) != "video":
                return hashlib.file_digest(file, "sha256").hexdigest()[:32]
            hasher = hashlib.sha256(str(size).encode())
            # Tags and the table of frames, which any edit changes, sit at one of the ends.
            middle = [(size * place // 17, 64 << 10) for place in range(1, 17)]
            for offset, length in [(0, 1 << 20), *middle, (size - (2 << 20), 2 << 20)]:
                file.seek(offset)
                hasher.update(file.read(length))
            return hasher.hexdigest()[:32]
    except OSError as error:
        raise UnreadableError(path, error.strerror or str(error)) from None


def content_id_or_none(path: Path) -> str | None:
    with contextlib.suppress(UnreadableError):
        return content_id(path)
    return None


def is_video(path: Path) -> bool:
    """By its bytes; by its name if they are neither a picture's nor a video's."""
    if is_picture(path):
        return False
    with contextlib.suppress(UnreadableError), Video(path):
        return True
    return media_kind(path) == "video"


def read_views(
    path: Path, short_side: int, with_audio: bool = False, on_progress: Callable[[], None] = lambda: None
) -> Iterator[View | Facts]:
    """A photo's one view, a video's sampled frames or a sign for sound; then, last, the file's facts."""
    if is_picture(path):  # the bytes decide, so that a file with the wrong extension still opens
        photo = read_photo(path, short_side)
        yield View(photo.picture)
        facts = photo.facts
    elif with_audio and (sound := sound_facts(path)):
        yield View(sound_sign(), end_s=sound.duration_s or 0.0)
        facts = sound
    else:
        try:
            with Video(path) as video:
                yield from video.sample(short_side, on_progress)
        except UnreadableError:
            if media_kind(path) == "photo":
                read_photo(path, short_side)  # raises the cause that fits its name
            raise
        facts = video.facts
    yield facts if facts.taken_at else replace(facts, **fallback_date(path.name, path.stat().st_mtime))
