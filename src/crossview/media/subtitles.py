"""Subtitles, from a video's own tracks and from the files beside it."""

import html
import itertools
import json
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import av

from crossview.errors import UnreadableError
from crossview.media.files import is_audio, media_kind
from crossview.media.recordings import Recording
from crossview.media.walk import is_passed_over

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
MAX_SUBTITLE_BYTES = 50_000_000

_GARBLED = "are not UTF-8, which it should be saved as"
_DRAWING = re.compile(rb"\{[^}]*\\p[1-9]")  # in ASS, the text that follows is a shape's coordinates
_TIME = r"(?:(\d+):)?(\d\d?):(\d\d?)(?:[.,:](\d+))?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
_MARKUP = re.compile(r"<rt>.*?</rt>|</?[a-zA-Z\d][^<>]*>|\{\\[^}]*\}")


class Cue(NamedTuple):
    start_s: float
    end_s: float
    text: str


def read_cues(path: Path) -> tuple[list[Cue], str | None]:
    """The cues of a subtitle file or of a video's text tracks, in order; and what is wrong, if any were lost.

    Raises OSError if the file cannot be read just now.
    """
    is_file, faults = path.suffix.lower() in SUFFIXES, Counter[str]()
    with path.open("rb") as file:
        data = file.read(MAX_SUBTITLE_BYTES + 1 if is_file else 0)
    if len(data) > MAX_SUBTITLE_BYTES:
        return [], f"it is larger than {MAX_SUBTITLE_BYTES // 10**6} MB"
    text = data.decode(json.detect_encoding(data), "replace")
    try:
        # FFmpeg's readers of SRT and WebVTT give up, without a word, at the first block that they do not expect.
        found = list(
            _timed_blocks(text, faults)
            if "-->" in text and "[Events]" not in text
            else _tracks(path, faults)
        )
    except UnreadableError as error:
        return [], "it is not SRT, WebVTT or ASS" if is_file else error.cause
    cues = []
    for start_s, end_s, words in found:
        if "\ufffd" in words:
            faults[_GARBLED] += 1
        elif words := " ".join(html.unescape(words).split()):
            cues.append(Cue(start_s, max(end_s, start_s + 0.1), words))
    causes = ", and ".join(f"{count} of its cues {fault}" for fault, count in faults.items())
    return list(dict.fromkeys(cues)), causes or ("it has no cue" if is_file and not cues else None)


def _timed_blocks(text: str, faults: Counter[str]) -> Iterator[Cue]:
    lines, cues = [line.strip() for line in text.splitlines()], []
    for number in (number for number, line in enumerate(lines) if "-->" in line):
        if not (timing := _TIMING.match(lines[number])):
            faults["have a time that cannot be read"] += 1
            continue
        following = (lines[later] for later in range(number + 1, len(lines)))
        words = list(itertools.takewhile(lambda line: line and "-->" not in line, following))
        is_unparted = len(lines) > number + len(words) + 1 and lines[number + len(words) + 1]
        words = (
            words[:-1] if is_unparted and words and words[-1].isdigit() else words
        )  # the next cue's number
        times = (timing.groups("0")[first : first + 4] for first in (0, 4))
        start_s, end_s = (
            3600 * float(h) + 60 * float(m) + float(f"{s}.{part}") for h, m, s, part in times
        )
        cues.append(Cue(start_s, end_s, _MARKUP.sub("", " ".join(words))))
    yield from sorted(cues)


def _tracks(path: Path, faults: Counter[str]) -> Iterator[Cue]:
    """One track after the other."""
    cues = []
    with Recording(path) as recording, recording.naming_errors():
        origin_s = 0 if path.suffix.lower() in SUFFIXES else recording.origin_s
        tracks = [
            s for s in recording.container.streams.subtitles if s.codec_context and s.codec.text_sub
        ]
        for packet in recording.container.demux(*tracks) if tracks else []:
            try:
                lines = [line.dialogue for line in packet.decode() if not _DRAWING.search(line.ass)]
            except av.InvalidDataError:
                faults[_GARBLED] += 1
                continue
            if packet.pts is not None and packet.time_base:
                start_s, end_s = (
                    float(t * packet.time_base) - origin_s
                    for t in (packet.pts, packet.pts + (packet.duration or 0))
                )
                cues.append(
                    (
                        packet.stream.index,
                        Cue(max(0.0, start_s), end_s, b" ".join(lines).decode(errors="replace")),
                    )
                )
    yield from (cue for _, cue in sorted(cues))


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
