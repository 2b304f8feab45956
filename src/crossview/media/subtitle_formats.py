"""Parsing the text of SRT, WebVTT and SAMI files, and undoing captions that roll.

These parsers are ours because the libraries lose words of untidy files without saying so. FFmpeg
gives up at the first block that it does not expect. pysubs2 takes WebVTT's comments for speech, and
joins the languages of a SAMI file.
"""

import itertools
import re
from collections import defaultdict
from typing import NamedTuple


class Cue(NamedTuple):
    """Words, and the span in which they are shown or said."""

    start_s: float
    end_s: float
    text: str


# The cues of one language, in order. Their texts still have line breaks and HTML's entities.
Track = list[Cue]

# Pronunciation above the text, tags as in HTML, and the style codes of ASS. No part can run past
# the next start of its own kind, so that a line of unclosed ones takes no longer than any other.
_MARKUP = re.compile(
    r"<rt>(?:(?!<rt>).)*?</rt>|</?[a-z\d][^<>]*>|\{\\[^{}]*\}", re.IGNORECASE | re.DOTALL
)
_LINE_BREAK = re.compile(r"</?br\s*/?>", re.IGNORECASE)


def _without_markup(text: str) -> str:
    with_line_breaks = _LINE_BREAK.sub("\n", text)
    return _MARKUP.sub("", with_line_breaks)


# SRT and WebVTT

_ARROW = "-->"  # between the two times of a cue
_TIME = r"(?:(\d{1,9}):)?(\d\d?):(\d\d?)(?:[.,:](\d+))?"  # hours, minutes, seconds, decimals
_TIMING = re.compile(rf"\s*{_TIME}\s*{_ARROW}\s*{_TIME}")
_WEBVTT_BLOCK = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")


def is_srt_or_webvtt(text: str) -> bool:
    """Tell whether a text that is not SAMI has the cues of one of these two formats."""
    is_ass = "[Events]" in text
    return _ARROW in text and not is_ass


def parse_srt_or_webvtt(text: str) -> tuple[Track, int]:
    """Return the cues, and the number of those that were lost because of their time."""
    lines = text.replace("\r\r\n", "\n").splitlines()  # line endings that were converted twice
    timing_lines = [number for number, line in enumerate(lines) if _ARROW in line]
    cues = []
    badly_timed = 0
    for number, next_number in itertools.pairwise([*timing_lines, len(lines)]):
        timing = _TIMING.match(lines[number])
        if timing is None:
            badly_timed += 1
            continue
        body = lines[number + 1 : next_number]
        if next_number < len(lines) and _ends_with_identifier(body):
            body.pop()
        time_fields = timing.groups(default="0")
        start_s = _seconds(*time_fields[:4])
        end_s = _seconds(*time_fields[4:])
        cues.append(Cue(start_s, end_s, _without_markup(_cue_text(body))))
    return sorted(cues), badly_timed


def _seconds(hours: str, minutes: str, seconds: str, decimals: str) -> float:
    return 3600 * float(hours) + 60 * float(minutes) + float(f"{seconds}.{decimals}")


def _ends_with_identifier(body: list[str]) -> bool:
    """Tell whether the last of the lines between two timings numbers or names the second cue."""
    if not body:
        return False
    follows_blank_line = len(body) > 1 and not body[-2].strip()
    return follows_blank_line or body[-1].strip().isdigit()


def _cue_text(body: list[str]) -> str:
    """Return the text in the lines below a timing, which an empty line ends.

    A line of spaces is part of a cue. Downloaded captions begin with one, and a converter may have
    emptied it.
    """
    text_lines: list[str] = []
    follows_blank_line = False
    for line in body:
        if text_lines and not line:
            break
        if follows_blank_line and _WEBVTT_BLOCK.match(line):
            break
        follows_blank_line = not line.strip()
        if not follows_blank_line:
            text_lines.append(line)
    return "\n".join(text_lines)


# SAMI, which is HTML with few closing tags. A <SYNC> gives a time, and each <P> after it a text in
# the language that its class names. That text is shown until the next one of the same class.

_SYNC = re.compile(r"<\s*sync\b([^<>]*)>", re.IGNORECASE)
_PARAGRAPH = re.compile(r"<p\b([^<>]*)>", re.IGNORECASE)
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_START = re.compile(r"""\bstart\s*=[\s"']*(-?\d{1,12})(?!\d*:)""", re.IGNORECASE)
_END = re.compile(r"""\bend\s*=[\s"']*(\d{1,12})""", re.IGNORECASE)
_CLASS = re.compile(r"""\bclass\s*=[\s"']*([\w-]+)""", re.IGNORECASE)
_NO_CLASS = ""
_LAST_CUE_S = 5  # for a text that nothing ends


class _Sync(NamedTuple):
    """One time in a SAMI file, and the texts that appear then. A blank text clears the screen."""

    start_s: float
    end_s: float | None  # few files state it
    text_by_class: dict[str, str]


def is_sami(text: str) -> bool:
    """Tell whether a text is SAMI, which it may be under the name of another format too."""
    if _SYNC.search(text) is None:
        return False
    return not any(_TIMING.match(line) for line in text.splitlines())  # a tag left in an SRT file


def parse_sami(text: str) -> tuple[list[Track], int]:
    """Return a track for each language, and the number of cues lost because of their time."""
    syncs = []
    badly_timed = 0
    _, sections = _split_at_tags(_SYNC, _COMMENT.sub("", text))
    for attributes, content in sections:
        start = _START.search(attributes)
        if start is None:
            badly_timed += 1
            continue
        start_s = max(0, int(start[1])) / 1000
        end = _END.search(attributes)
        end_s = int(end[1]) / 1000 if end else None
        syncs.append(_Sync(start_s, end_s, _text_by_class(content)))
    # Many files have all of one language, and then all of the next.
    syncs.sort(key=lambda sync: sync.start_s)
    return _tracks_of(syncs), badly_timed


def _split_at_tags(tag: re.Pattern[str], text: str) -> tuple[str, list[tuple[str, str]]]:
    """Return the text before the first tag, and each tag's attributes with the text after it."""
    before, *parts = tag.split(text)
    return before, list(zip(parts[::2], parts[1::2]))


def _text_by_class(content: str) -> dict[str, str]:
    on_one_line = " ".join(content.split())  # as in HTML, only <br> breaks a line
    before, paragraphs = _split_at_tags(_PARAGRAPH, on_one_line)
    if before.strip() or not paragraphs:
        paragraphs.insert(0, ("", before))
    texts = defaultdict(list)
    for attributes, paragraph in paragraphs:
        named_class = _CLASS.search(attributes)
        language = named_class[1].lower() if named_class else _NO_CLASS
        texts[language].append(_without_markup(paragraph))
    return {language: "\n".join(lines) for language, lines in texts.items()}


def _tracks_of(syncs: list[_Sync]) -> list[Track]:
    """Give each text its end, going back in time. A text without a class ends those of any."""
    tracks: dict[str, Track] = defaultdict(list)
    next_start_s: dict[str, float] = {}  # by class
    for start_s, simultaneous in itertools.groupby(reversed(syncs), lambda sync: sync.start_s):
        changed_classes = []
        for sync in simultaneous:
            for language, text in sync.text_by_class.items():
                ends_s = [sync.end_s, next_start_s.get(language), next_start_s.get(_NO_CLASS)]
                end_s = min(filter(None, ends_s), default=start_s + _LAST_CUE_S)
                tracks[language].append(Cue(start_s, end_s, text))
                changed_classes.append(language)
        next_start_s.update(dict.fromkeys(changed_classes, start_s))
    return [sorted(tracks[language]) for language in sorted(tracks)]


# Captions that roll. Live and automatic captions add each line below the last few, so a line is in
# several cues. YouTube's also show the old line alone for a hundredth of a second in between.

_MAX_ROLLED_LINES = 4
_MAX_ROLLING_GAP_S = 2
_MAX_FLASH_S = 0.05


def unrolled(track: Track) -> Track:
    """Return the cues without the lines that only stay on the screen from the cue before.

    Two cues may share a line because it was said twice. So cues count as rolling only if three in
    a row do, or if the repeat is too short to be read.
    """
    repeats = [_repeated_lines(before, cue) for before, cue in itertools.pairwise(track)]
    repeats = [0, *repeats, 0]  # one for each cue, and one that follows the last
    cues = []
    for number, cue in enumerate(track):
        neighbour_rolls = repeats[number - 1] > 0 or repeats[number + 1] > 0
        lines = cue.text.splitlines()
        if neighbour_rolls or _is_flash(cue):
            lines = lines[repeats[number] :]
        if lines:
            cues.append(cue._replace(text="\n".join(lines)))
    return cues


def _repeated_lines(before: Cue, cue: Cue) -> int:
    """Return how many of a cue's first lines are the last lines of the cue before it."""
    if cue.start_s - before.end_s > _MAX_ROLLING_GAP_S:
        return 0
    old_lines = before.text.splitlines()
    lines = cue.text.splitlines()
    most = min(len(old_lines), len(lines), _MAX_ROLLED_LINES)
    if lines == old_lines and not _is_flash(cue):
        most -= 1  # nothing has moved, so at least the last line was said again
    for count in range(most, 0, -1):
        if old_lines[-count:] == lines[:count]:
            return count
    return 0


def _is_flash(cue: Cue) -> bool:
    return cue.end_s - cue.start_s <= _MAX_FLASH_S
