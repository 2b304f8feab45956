"""Reading subtitles, from a video's own tracks and from the files beside it."""

import html
import json
import os
import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import av

from crossview.errors import UnreadableError
from crossview.media.files import is_audio, media_kind
from crossview.media.recordings import Recording
from crossview.media.walk import is_passed_over

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
MAX_SUBTITLE_BYTES = 50_000_000

_MIN_CUE_S = 0.1

# Why cues were lost. Each follows "3 of its cues".
_GARBLED = "are not UTF-8, which it should be saved as"
_BADLY_TIMED = "have a time that cannot be read"

_ARROW = "-->"  # between the two times of a cue, in SRT and WebVTT
_TIME = r"(?:(\d+):)?(\d\d?):(\d\d?)(?:[.,:](\d+))?"  # hours, minutes, seconds and their decimals
_TIMING = re.compile(rf"\s*{_TIME}\s*{_ARROW}\s*{_TIME}")
# Pronunciation above the text, tags as in HTML, and the style codes of ASS.
_MARKUP = re.compile(r"<rt>.*?</rt>|</?[a-zA-Z\d][^<>]*>|\{\\[^}]*\}")
_DRAWING = re.compile(rb"\{[^}]*\\p[1-9]")  # in ASS, the text that follows is a shape's coordinates


class Cue(NamedTuple):
    """Words, and the span in which they are shown or said."""

    start_s: float
    end_s: float
    text: str


def read_cues(path: Path) -> tuple[list[Cue], str | None]:
    """Return the cues of a subtitle file or of a video's text tracks, and what is wrong with it.

    The cues are in order. The second value is None unless some or all of them were lost.
    Raises OSError if the file cannot be read just now.
    """
    is_subtitle_file = _is_subtitle_file(path)
    data = b""
    with path.open("rb") as file:  # a video too, so that one which is out of reach raises OSError
        if is_subtitle_file:
            data = file.read(MAX_SUBTITLE_BYTES + 1)
    if len(data) > MAX_SUBTITLE_BYTES:
        return [], f"it is larger than {MAX_SUBTITLE_BYTES // 10**6} MB"
    text = data.decode(json.detect_encoding(data), "replace")

    lost_cues = Counter[str]()  # by the reason
    try:
        if _is_srt_or_webvtt(text):
            raw_cues = _parse_srt_or_webvtt(text, lost_cues)
        else:
            raw_cues = _read_text_tracks(path, lost_cues)
    except UnreadableError as error:
        if is_subtitle_file:
            return [], "it is not SRT, WebVTT or ASS"
        return [], error.cause
    cues = _tidy_cues(raw_cues, lost_cues)

    if lost_cues:
        losses = [f"{count} of its cues {reason}" for reason, count in lost_cues.items()]
        return cues, ", and ".join(losses)
    if is_subtitle_file and not cues:
        return cues, "it has no cue"
    return cues, None


def _is_subtitle_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _is_srt_or_webvtt(text: str) -> bool:
    is_ass = "[Events]" in text
    return _ARROW in text and not is_ass


def _tidy_cues(raw_cues: list[Cue], lost_cues: Counter[str]) -> list[Cue]:
    """Put each text on one line, and drop the cues that are garbled, empty or repeated."""
    cues = []
    for cue in raw_cues:
        if "\N{REPLACEMENT CHARACTER}" in cue.text:
            lost_cues[_GARBLED] += 1
            continue
        words = html.unescape(cue.text).split()
        if words:
            end_s = max(cue.end_s, cue.start_s + _MIN_CUE_S)
            cues.append(Cue(cue.start_s, end_s, " ".join(words)))
    return list(dict.fromkeys(cues))


def _parse_srt_or_webvtt(text: str, lost_cues: Counter[str]) -> list[Cue]:
    """Parse these two formats by hand.

    FFmpeg's readers of them give up, without a word, at the first block that they do not expect.
    """
    lines = [line.strip() for line in text.splitlines()]
    cues = []
    for line_number, line in enumerate(lines):
        if _ARROW not in line:
            continue
        timing = _TIMING.match(line)
        if timing is None:
            lost_cues[_BADLY_TIMED] += 1
            continue
        time_fields = timing.groups(default="0")
        start_s = _seconds(*time_fields[:4])
        end_s = _seconds(*time_fields[4:])
        marked_up_text = " ".join(_text_lines(lines, line_number + 1))
        cues.append(Cue(start_s, end_s, _MARKUP.sub("", marked_up_text)))
    return sorted(cues)


def _seconds(hours: str, minutes: str, seconds: str, decimals: str) -> float:
    return 3600 * float(hours) + 60 * float(minutes) + float(f"{seconds}.{decimals}")


def _text_lines(lines: list[str], first: int) -> list[str]:
    """Return the lines of a cue's text: from `first` up to a blank line or the next cue."""
    text_lines: list[str] = []
    for line_number in range(first, len(lines)):
        line = lines[line_number]
        if not line:
            break
        if _ARROW in line:
            # No blank line parts the two cues, so we may have taken the next one's number for text.
            if text_lines and text_lines[-1].isdigit():
                text_lines.pop()
            break
        text_lines.append(line)
    return text_lines


def _read_text_tracks(path: Path, lost_cues: Counter[str]) -> list[Cue]:
    """Return the cues that FFmpeg finds in a video or an ASS file, one track after the other."""
    tracks_and_cues = []
    with Recording(path) as recording, recording.naming_errors():
        origin_s = 0 if _is_subtitle_file(path) else recording.origin_s
        streams = recording.container.streams.subtitles
        text_tracks = [track for track in streams if track.codec_context and track.codec.text_sub]
        if not text_tracks:
            return []

        for packet in recording.container.demux(*text_tracks):
            try:
                cue = _decode_cue(packet, origin_s)
            except av.InvalidDataError:
                lost_cues[_GARBLED] += 1
                continue
            if cue is not None:
                tracks_and_cues.append((packet.stream.index, cue))
    return [cue for _, cue in sorted(tracks_and_cues)]


def _decode_cue(packet: av.Packet, origin_s: float) -> Cue | None:
    """Return the cue in a packet, or None if the packet has no time."""
    lines = [line.dialogue for line in packet.decode() if not _DRAWING.search(line.ass)]
    if packet.pts is None or not packet.time_base:
        return None
    end_pts = packet.pts + (packet.duration or 0)
    start_s = float(packet.pts * packet.time_base) - origin_s
    end_s = float(end_pts * packet.time_base) - origin_s
    text = b" ".join(lines).decode(errors="replace")
    return Cue(max(0.0, start_s), end_s, text)


def subtitle_files(folder: Path) -> dict[str, list[str]]:
    """Return the names of a folder's subtitle files, by the video or sound that they go with.

    film.srt, film.ko.vtt and film.mp4.srt all go with film.mp4.
    """
    names = sorted(name for name in os.listdir(folder) if not is_passed_over(name))

    recordings_by_spelling = defaultdict(list)  # each is there with and without its extension
    for name in names:
        if media_kind(name) == "video" or is_audio(name):
            stem = os.path.splitext(name)[0]
            recordings_by_spelling[_folded(name)].append(name)
            recordings_by_spelling[_folded(stem)].append(name)

    subtitles_by_recording = defaultdict(list)
    for name in names:
        if name.lower().endswith(SUFFIXES):
            for recording in _owners(name, recordings_by_spelling):
                subtitles_by_recording[recording].append(name)
    return subtitles_by_recording


def _owners(subtitle_name: str, recordings_by_spelling: dict[str, list[str]]) -> list[str]:
    """Return the recordings that match the longest beginning of the name, up to one of its dots."""
    beginning = _folded(subtitle_name).rpartition(".")[0]
    while beginning:
        if beginning in recordings_by_spelling:
            return recordings_by_spelling[beginning]
        beginning = beginning.rpartition(".")[0]
    return []


def _folded(name: str) -> str:
    """Return a spelling in which neither case nor the way of composing letters matters."""
    return unicodedata.normalize("NFC", name).casefold()
