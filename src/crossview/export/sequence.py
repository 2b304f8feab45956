"""Moments laid end to end and counted in frames, which is what every timeline format holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from crossview.export.excerpts import DEFAULT_FRAME_RATE, Excerpt
from crossview.media.timecodes import Timecodes

TITLE = "crossview"

_MAX_SEQUENCE_RATE = 60  # anything faster is slow motion, and no rate to edit at
_BREAKS_A_LINE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class TimelineClip:
    """An excerpt in whole frames, numbered as its file's own timecode numbers them."""

    excerpt: Excerpt
    timecodes: Timecodes

    @property
    def name(self) -> str:
        return one_line(self.excerpt.hit.path.name)

    @property
    def has_picture(self) -> bool:
        return self.excerpt.hit.kind == "video"

    @property
    def channel_count(self) -> int:
        """The channels of all the file's sound tracks together."""
        return sum(self.excerpt.sound_channels)

    @property
    def marker_name(self) -> str:
        """The query, or an empty string if there is to be no marker."""
        return one_line(self.excerpt.query or "").strip()

    @property
    def frames(self) -> range:
        """The frames that are exported, with the handles."""
        return self._frames_between(*self.excerpt.span)

    @property
    def moment_frames(self) -> range:
        """The frames that match, without the handles."""
        hit = self.excerpt.hit
        return self._frames_between(hit.start or 0, hit.end or 0)

    @property
    def file_frames(self) -> range:
        """All the frames of the file."""
        whole = self._frames_between(0, self.excerpt.hit.duration or 0)
        return range(whole.start, max(whole.stop, self.frames.stop))

    @property
    def source_in(self) -> str:
        return self.timecodes.text(self.frames.start)

    @property
    def source_out(self) -> str:
        return self.timecodes.text(self.frames.stop)

    def _frames_between(self, start_s: float, end_s: float) -> range:
        """Return the frames of a span, of which there is at least one."""
        first_frame = self._frame_at(start_s)
        return range(first_frame, max(first_frame + 1, self._frame_at(end_s)))

    def _frame_at(self, time_s: float) -> int:
        facts = self.excerpt.facts
        elapsed_s = time_s - (facts.first_frame_s or 0)
        origin_frame = self.timecodes.frame(facts.start_timecode)
        return origin_frame + max(0, round(elapsed_s * self.timecodes.rate))


@dataclass(frozen=True)
class Edit:
    """Clips that play one after another, in a sequence that has one frame rate."""

    clips: Sequence[TimelineClip]
    timecodes: Timecodes  # the sequence's

    @classmethod
    def of(cls, excerpts: Sequence[Excerpt]) -> "Edit":
        """Return the edit of these moments. Sound alone is counted in the sequence's frames."""
        sequence_timecodes = _sequence_timecodes(excerpts)
        clips = []
        for excerpt in excerpts:
            if excerpt.hit.kind == "video":
                clips.append(TimelineClip(excerpt, source_timecodes(excerpt)))
            else:
                clips.append(TimelineClip(excerpt, sequence_timecodes))
        return cls(clips, sequence_timecodes)

    @property
    def has_mixed_rates(self) -> bool:
        return any(clip.timecodes.rate != self.timecodes.rate for clip in self.clips)

    def positions(self) -> list[range]:
        """Return the frames of the sequence that each clip fills."""
        positions = []
        start = 0
        for clip in self.clips:
            length_s = len(clip.frames) / clip.timecodes.rate
            stop = start + max(1, round(length_s * self.timecodes.rate))
            positions.append(range(start, stop))
            start = stop
        return positions


def source_timecodes(excerpt: Excerpt) -> Timecodes:
    """Return the way in which a video counts its own frames."""
    rate = Fraction(excerpt.facts.frame_rate or DEFAULT_FRAME_RATE)
    return Timecodes(rate, drop_frame=";" in (excerpt.facts.start_timecode or ""))


def one_line(text: str) -> str:
    """Replace the characters that would break a line of an EDL, or that XML cannot hold."""
    return _BREAKS_A_LINE.sub("?", text)


def _sequence_timecodes(excerpts: Sequence[Excerpt]) -> Timecodes:
    """Choose the fastest of the videos' rates, at which no clip loses a frame."""
    sources = [source_timecodes(excerpt) for excerpt in excerpts if excerpt.hit.kind == "video"]
    if not sources:
        return Timecodes(Fraction(DEFAULT_FRAME_RATE))
    usual_sources = [source for source in sources if source.nominal <= _MAX_SEQUENCE_RATE]
    return max(usual_sources or sources, key=lambda source: source.rate)
