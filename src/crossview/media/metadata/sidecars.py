"""Finding and reading *sidecars*: the files beside a photo or a video that hold its tags.

Lightroom and Bridge write x.xmp for x.jpg, and digiKam and darktable write x.jpg.xmp. Google
Takeout writes a JSON *record*, whose name follows the rules in `FolderSidecars`.
"""

import re
import stat
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from crossview.errors import UnreadableError
from crossview.media.metadata.tags import Tags
from crossview.media.metadata.takeout import takeout_tags
from crossview.media.metadata.xmp import xmp_tags

SUFFIXES = (".xmp", ".json")
MAX_SIDECAR_BYTES = 16 << 20

_RECORD_NAME_CHARACTERS = 46  # Takeout cuts a record's name to so many, before its number
_RECORD_ENDING = "supplemental-metadata"
_NUMBERED = re.compile(r"(?s)(?P<text>.*?) ?(?P<number>\(\d+\))")
# What Google Photos adds to the name of an edited copy, in the language of the account.
_EDITED_WORDS = [
    *("edited", "bearbeitet", "modifié", "editado", "ha editado", "editat", "modificato"),
    *("bewerkt", "edytowane", "upraveno", "redigerad", "redigeret", "redigert", "muokattu"),
    *(
        "szerkesztett",
        "düzenlendi",
        "измененный",
        "編集済み",
        "수정됨",
        "편집됨",
        "已修改",
        "已編輯",
    ),
    *("effects", "smile", "mix"),
]
_LONGEST_MEDIA_STEM = 47  # Takeout cuts a photo's own name too, and with it such a word

_RecordKey = tuple[str, str]  # the photo's name as far as the record's holds it, and its "(1)"


def is_sidecar(name: str) -> bool:
    """Tell by its extension whether a file may be a sidecar."""
    return name.lower().endswith(SUFFIXES)


def sidecar_tags(path: Path) -> Tags:
    """Return what a sidecar says. Raise UnreadableError if it is damaged or too large."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for ever
            raise ValueError("it is not a file")
        with path.open("rb") as file:
            data = file.read(MAX_SIDECAR_BYTES + 1)
        if len(data) > MAX_SIDECAR_BYTES:
            raise ValueError(f"it is larger than {MAX_SIDECAR_BYTES >> 20} MB")
        if path.name.lower().endswith(".xmp"):
            return xmp_tags(data, is_sidecar=True)
        return takeout_tags(data)
    except OSError as error:
        raise UnreadableError(path, error.strerror or str(error)) from None
    except ValueError as error:
        raise UnreadableError(path, str(error)) from None


class FolderSidecars:
    """Tells which of one folder's sidecars belong to a media file.

    Takeout names the record of x.jpg either x.jpg.json or x.jpg.supplemental-metadata.json, and
    cuts that short if it is long. The record of x(1).jpg has the number at the end: x.jpg(1).json.
    An edited copy, and the video of a Live Photo, have no record and share that of their photo.
    """

    def __init__(self, sidecar_names: Iterable[str], raw_names: Iterable[str] = ()) -> None:
        """Where the folder has a RAW file x.nef, x.xmp is that file's, and no other's."""
        self._raw_names = set(map(_comparable, raw_names))
        self._raw_stems = {name.rpartition(".")[0] for name in self._raw_names}
        self._xmp_files: dict[str, str] = {}  # by their name without ".xmp"
        self._records: dict[_RecordKey, str] = {}
        self._records_by_stem: dict[_RecordKey, str] | None = None  # few files need these
        for name in sorted(sidecar_names):
            stem, _, extension = _comparable(name).rpartition(".")
            if extension == "xmp":
                self._xmp_files[stem] = name
            else:
                self._records[_key_of_record(stem)] = name

    def of(self, media_name: str, is_video: bool = False) -> list[str]:
        """Return the names of a file's sidecars. Where they disagree, the first one prevails."""
        name = _comparable(media_name)
        stem, _, extension = name.rpartition(".")
        candidates = [self._xmp_files.get(name)]
        if name in self._raw_names or stem not in self._raw_stems:
            candidates.append(self._xmp_files.get(stem))
        if self._records:
            candidates.append(self._record_of(stem, extension, is_video))
        return [candidate for candidate in candidates if candidate]

    def _record_of(self, stem: str, extension: str, is_video: bool) -> str | None:
        own_record = self._own_record(stem, extension)
        if own_record:
            return own_record
        original_stem = _without_edited_word(stem)
        if original_stem == stem and not is_video:
            return None
        return self._own_record(original_stem, extension) or self._record_by_stem(original_stem)

    def _own_record(self, stem: str, extension: str) -> str | None:
        # A name may end in a number of its own, which then stays where it is.
        as_named = self._look_up(f"{stem}.{extension}", "")
        unnumbered, number = _split_off_number(stem)
        if not number:
            return as_named or self._look_up(stem, "")
        numbered = self._look_up(f"{unnumbered}.{extension}", number)
        return numbered or as_named or self._look_up(unnumbered, number)

    def _look_up(self, name: str, number: str) -> str | None:
        cut_name = name[:_RECORD_NAME_CHARACTERS].removesuffix(".")
        return self._records.get((name, number)) or self._records.get((cut_name, number))

    def _record_by_stem(self, stem: str) -> str | None:
        """Return the record of a file with this stem, whatever its extension."""
        if self._records_by_stem is None:
            self._records_by_stem = {}
            for (name, number), record in self._records.items():
                self._records_by_stem[name.rpartition(".")[0], number] = record
        by_stem = self._records_by_stem
        return by_stem.get(_split_off_number(stem)) or by_stem.get((stem, ""))


def _comparable(name: str) -> str:
    """Remove the differences of capitals, and of how accents are encoded."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", name)
    return name.lower()


def _key_of_record(stem: str) -> _RecordKey:
    name, number = _split_off_number(stem)
    before_ending, dot, ending = name.rpartition(".")
    if dot and _RECORD_ENDING.startswith(ending):
        name = before_ending
    return name, number


def _split_off_number(stem: str) -> tuple[str, str]:
    """Split "x(1)" into "x" and "(1)". The number is empty if there is none."""
    match = _NUMBERED.fullmatch(stem) if stem.endswith(")") else None
    if match is None:
        return stem, ""
    return match["text"], match["number"]


def _without_edited_word(stem: str) -> str:
    """Return "x(1)" for "x-edited(1)" and for "x(1)-edited". Any other stem stays as it is."""
    unnumbered, number = _split_off_number(stem)
    original, hyphen, word = unnumbered.rpartition("-")
    if not hyphen:
        return stem
    was_cut = len(unnumbered) >= _LONGEST_MEDIA_STEM
    is_cut_word = was_cut and any(edited.startswith(word) for edited in _EDITED_WORDS)
    return original + number if word in _EDITED_WORDS or is_cut_word else stem
