"""An edit as Final Cut Pro 7 XML, which Premiere Pro and DaVinci Resolve import.

OpenTimelineIO's adapter for it needs that library, which has no wheels for the newest Pythons.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from crossview.export.sequence import TITLE, Edit, TimelineClip
from crossview.media.timecodes import Timecodes

_HEADER = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n'
_NTSC_SLOWDOWN = Fraction(1000, 1001)
_SIZE_WITHOUT_VIDEO_PX = (1920, 1080)


@dataclass(frozen=True)
class _Item:
    """What one clip puts on one track: its picture, or one channel of its sound."""

    id: str
    media_type: str  # "video" or "audio"
    track_number: int  # among the tracks of its type, from 1
    number_in_track: int  # from 1
    stereo_pair: int | None  # the two channels of a stereo track share a number


def write_fcp_xml(edit: Edit) -> str:
    """Return a sequence with a track for the picture, and one for each channel of sound."""
    clips = [replace(clip, timecodes=_expressible(clip.timecodes)) for clip in edit.clips]
    edit = Edit(clips, _expressible(edit.timecodes))
    positions = edit.positions()

    root = Element("xmeml", version="4")
    sequence = SubElement(root, "sequence", id="sequence-1")
    _add_values(sequence, name=TITLE, duration=positions[-1].stop)
    _add_rate(sequence, edit.timecodes)
    _add_timecode(sequence, edit.timecodes, frame=0)
    tracks = _add_tracks(SubElement(sequence, "media"), edit)

    file_ids: dict[Path, str] = {}
    for number, (clip, position) in enumerate(zip(clips, positions), start=1):
        items = _items_of(clip, number, tracks)
        for item in items:
            track = tracks[item.media_type][item.track_number - 1]
            element = _add_clip_item(track, item, clip, position)
            _add_file(element, clip, file_ids)
            if item.media_type == "audio":
                source = SubElement(element, "sourcetrack")
                _add_values(source, mediatype="audio", trackindex=item.track_number)
            _add_links(element, items)
    indent(root)
    return _HEADER + tostring(root, encoding="unicode") + "\n"


def _expressible(timecodes: Timecodes) -> Timecodes:
    """Return the nearest rate that the format has: a whole number, or 1000/1001 of one."""
    whole_rate = Fraction(timecodes.nominal)
    rates = (whole_rate, whole_rate * _NTSC_SLOWDOWN)
    return replace(timecodes, rate=min(rates, key=lambda rate: abs(rate - timecodes.rate)))


def _add_tracks(media: Element, edit: Edit) -> dict[str, list[Element]]:
    """Add the empty tracks, and return them by media type. The largest video sets the size."""
    videos = [clip.excerpt.facts for clip in edit.clips if clip.has_picture]
    sizes = [(facts.width, facts.height) for facts in videos]
    size = max(sizes, key=lambda size: size[0] * size[1], default=_SIZE_WITHOUT_VIDEO_PX)
    video = SubElement(media, "video")
    _add_picture_format(SubElement(video, "format"), edit.timecodes, size)
    audio = SubElement(media, "audio")
    channel_count = max(clip.channel_count for clip in edit.clips)
    return {
        "video": [SubElement(video, "track")],
        "audio": [SubElement(audio, "track") for _ in range(channel_count)],
    }


def _items_of(clip: TimelineClip, number: int, tracks: dict[str, list[Element]]) -> list[_Item]:
    """Return the items that a clip is about to add to the ends of the tracks."""
    items = []
    if clip.has_picture:
        number_in_track = len(tracks["video"][0]) + 1
        items.append(_Item(f"clip-{number}-video", "video", 1, number_in_track, None))
    track_number = 0
    for source_number, channel_count in enumerate(clip.excerpt.sound_channels, start=1):
        stereo_pair = source_number if channel_count == 2 else None
        for _ in range(channel_count):
            number_in_track = len(tracks["audio"][track_number]) + 1
            track_number += 1
            item_id = f"clip-{number}-audio-{track_number}"
            items.append(_Item(item_id, "audio", track_number, number_in_track, stereo_pair))
    return items


def _add_clip_item(track: Element, item: _Item, clip: TimelineClip, position: range) -> Element:
    """Add an item. Its start and end are the sequence's frames, and its in and out the file's."""
    element = SubElement(track, "clipitem", id=item.id)
    _add_values(element, name=clip.name, enabled="TRUE", duration=len(clip.file_frames))
    _add_rate(element, clip.timecodes)
    _add_values(element, start=position.start, end=position.stop)
    _add_in_and_out(element, clip.frames, clip)
    if clip.marker_name:
        marker = SubElement(element, "marker")
        _add_values(marker, name=clip.marker_name)
        _add_in_and_out(marker, clip.moment_frames, clip)
    return element


def _add_in_and_out(parent: Element, frames: range, clip: TimelineClip) -> None:
    """Add a range, which this format counts from the file's first frame and not by timecode."""
    origin_frame = clip.file_frames.start
    SubElement(parent, "in").text = str(frames.start - origin_frame)
    SubElement(parent, "out").text = str(frames.stop - origin_frame)


def _add_file(item: Element, clip: TimelineClip, file_ids: dict[Path, str]) -> None:
    """Describe the clip's file where it is first used, and refer to that from then on."""
    path = clip.excerpt.hit.path
    if path in file_ids:
        SubElement(item, "file", id=file_ids[path])
        return
    file_ids[path] = f"file-{len(file_ids) + 1}"
    file = SubElement(item, "file", id=file_ids[path])
    address = path.as_uri().replace("file:///", "file://localhost/", 1)  # as Final Cut writes it
    _add_values(file, name=clip.name, pathurl=address, duration=len(clip.file_frames))
    _add_rate(file, clip.timecodes)
    _add_timecode(file, clip.timecodes, clip.file_frames.start)

    media = SubElement(file, "media")
    if clip.has_picture:
        facts = clip.excerpt.facts
        _add_picture_format(SubElement(media, "video"), clip.timecodes, (facts.width, facts.height))
    for channel_count in clip.excerpt.sound_channels:
        _add_values(SubElement(media, "audio"), channelcount=channel_count)


def _add_links(element: Element, items: list[_Item]) -> None:
    """Tie an item to all those of its clip, itself too, so that they are moved and cut as one."""
    if len(items) == 1:
        return
    for item in items:
        link = SubElement(element, "link")
        _add_values(link, linkclipref=item.id, mediatype=item.media_type)
        _add_values(link, trackindex=item.track_number, clipindex=item.number_in_track)
        if item.stereo_pair:
            _add_values(link, groupindex=item.stereo_pair)


def _add_picture_format(parent: Element, timecodes: Timecodes, size: tuple[int, int]) -> None:
    width, height = size
    characteristics = SubElement(parent, "samplecharacteristics")
    _add_rate(characteristics, timecodes)
    _add_values(characteristics, width=width, height=height, pixelaspectratio="square")


def _add_timecode(parent: Element, timecodes: Timecodes, frame: int) -> None:
    timecode = SubElement(parent, "timecode")
    _add_rate(timecode, timecodes)
    counting = "DF" if timecodes.skips_numbers else "NDF"
    _add_values(timecode, string=timecodes.text(frame), frame=frame, displayformat=counting)


def _add_rate(parent: Element, timecodes: Timecodes) -> None:
    is_ntsc = timecodes.rate != timecodes.nominal
    _add_values(SubElement(parent, "rate"), timebase=timecodes.nominal, ntsc=str(is_ntsc).upper())


def _add_values(parent: Element, **values: str | int) -> None:
    for tag, value in values.items():
        SubElement(parent, tag).text = str(value)
