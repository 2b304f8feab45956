"""An edit as a CMX 3600 edit decision list."""

from crossview.errors import UsageError
from crossview.export.sequence import TITLE, Edit, TimelineClip, one_line
from crossview.media.timecodes import Timecodes

_MAX_EVENTS = 999
# What an event takes from its source, for no channel of sound, for one, and for two or more.
_VIDEO_CHANNELS = ("V", "B", "AA/V")
_AUDIO_CHANNELS = ("NONE", "A", "AA")


def write_edl(edit: Edit) -> str:
    """Return a list that says for each clip where it lies in its file and in the edit.

    Source timecodes are each file's own, and record timecodes are the sequence's.
    """
    if len(edit.clips) > _MAX_EVENTS:
        raise UsageError(f"An EDL holds at most {_MAX_EVENTS} moments; export to .otio instead.")
    counting = _frame_code_mode(edit.timecodes)
    lines = [f"TITLE: {TITLE}", counting]
    for number, (clip, position) in enumerate(zip(edit.clips, edit.positions()), start=1):
        lines.append("")
        if _frame_code_mode(clip.timecodes) != counting:
            counting = _frame_code_mode(clip.timecodes)
            lines.append(counting)
        record_in = edit.timecodes.text(position.start)
        record_out = edit.timecodes.text(position.stop)
        times = f"{clip.source_in} {clip.source_out} {record_in} {record_out}"
        lines.append(f"{number:03}  AX       {_channels(clip):<5} C        {times}")
        lines.append(f"* FROM CLIP NAME: {clip.name}")
        lines.append(f"* FROM CLIP: {one_line(str(clip.excerpt.hit.path))}")
        if edit.has_mixed_rates:
            lines.append(f"* SOURCE FRAME RATE: {float(clip.timecodes.rate):.5g}")
        if clip.marker_name:
            lines.append(_locator(clip, position, edit.timecodes))
    return "\r\n".join(lines) + "\r\n"


def _frame_code_mode(timecodes: Timecodes) -> str:
    """Return the line that says how the sources of the events below it count their frames."""
    if timecodes.skips_numbers:
        return "FCM: DROP FRAME"
    return "FCM: NON-DROP FRAME"


def _channels(clip: TimelineClip) -> str:
    names = _VIDEO_CHANNELS if clip.has_picture else _AUDIO_CHANNELS
    return names[min(clip.channel_count, 2)]


def _locator(clip: TimelineClip, position: range, sequence: Timecodes) -> str:
    """Return a marker at the point of the edit where the handle ends and the moment begins."""
    handle_s = (clip.moment_frames.start - clip.frames.start) / clip.timecodes.rate
    timecode = sequence.text(position.start + round(handle_s * sequence.rate))
    # Readers of locators expect colons, even where the list counts in drop frames.
    return f"* LOC: {timecode.replace(';', ':')} GREEN   {clip.marker_name}"
