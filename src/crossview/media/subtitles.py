"""Subtitles, from a video's own tracks and from the files beside it."""

import html
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import av

from crossview.errors import UnreadableError
from crossview.media.files import is_audio, media_kind
from crossview.media.recordings import Recording
from crossview.media.walk import is_passed_over

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
MAX_SUBTITLE_BYTES = 50_000_000

_DRAWING = re.compile(rb"\{[^}]*\\p[1-9]")  # in ASS, the text that follows is a shape's coordinates
_LOST_CUE = re.compile(r"\n(\d+\n)?[^\n]*\d:[^\n]*-->.*", re.DOTALL)  # FFmpeg joins it to the cue before


class Cue(NamedTuple):
    start_s: float
    end_s: float
    text: str


def read_cues(path: Path) -> tuple[list[Cue], str | None]:
    """The cues of a subtitle file or of a video's text tracks, in order; and what is wrong, if any were lost."""
    is_file, cues, garbled, mistimed = path.suffix.lower() in SUFFIXES, [], 0, 0
    try:
        if is_file and path.stat().st_size > MAX_SUBTITLE_BYTES:
            return [], f"it is larger than {MAX_SUBTITLE_BYTES // 10**6} MB"
        with Recording(path) as recording, recording.naming_errors():
            tracks = [s for s in recording.container.streams.subtitles if s.codec_context and s.codec.text_sub]
            for packet in recording.container.demux(*tracks) if tracks else []:
                try:
                    lines = [line for line in packet.decode() if not _DRAWING.search(line.ass)]
                except av.InvalidDataError:
                    garbled += 1
                    continue
                text, lost = _LOST_CUE.subn("", "\n".join(line.dialogue.decode() for line in lines))
                mistimed += lost
                if packet.pts is not None and packet.time_base and (text := " ".join(html.unescape(text).split())):
                    start_s = max(0.0, float(packet.pts * packet.time_base) - (0 if is_file else recording.origin_s))
                    length_s = float((packet.duration or 0) * packet.time_base)
                    cues.append((packet.stream.index, Cue(start_s, start_s + max(length_s, 0.1), text)))
    except UnreadableError as error:
        is_garbage = is_file and "not a video" in error.cause
        return [cue for _, cue in cues], "it is not SRT, WebVTT or ASS" if is_garbage else error.cause
    except OSError as error:
        return [], error.strerror
    faults = [f"{garbled} of its cues are not UTF-8; save it as UTF-8"] * bool(garbled)
    faults += [f"at least {mistimed} of its cues have a time that cannot be read"] * bool(mistimed)
    faults += ["it has no cue that can be read"] * (is_file and not cues and not faults)
    return list(dict.fromkeys(cue for _, cue in sorted(cues))), ", and ".join(faults) or None


def subtitle_files(folder: Path) -> dict[str, list[str]]:
    """By a video's name, those beside it: film.srt, film.ko.vtt or film.mp4.srt. The longest match owns a file."""
    names = sorted(name for name in os.listdir(folder) if not is_passed_over(name))
    videos, found = defaultdict(list), defaultdict(list)
    for name in names:
        if media_kind(name) == "video" or is_audio(name):
            for spelling in (name, os.path.splitext(name)[0]):
                videos[_folded(spelling)].append(name)
    for name in (name for name in names if name.lower().endswith(SUFFIXES)):
        for video in next(filter(None, map(videos.get, _beginnings(_folded(name)))), []):
            found[video].append(name)
    return found


def _beginnings(name: str) -> Iterable[str]:
    while name := name.rpartition(".")[0]:
        yield name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
