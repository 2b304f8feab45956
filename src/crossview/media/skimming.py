"""Decoding only as much of a large video as the sampler looks at."""

import itertools
from collections.abc import Iterator

import av
from av.video.frame import PictureType

from crossview.media.recordings import decoded

_SKIPPING_CODECS = {
    "h264",
    "hevc",
    "mpeg2video",
    "mpeg4",
}  # their decoders can be told what to skip at any time
_MAX_HELD = 1000  # packets


def skimmed(
    packets: Iterator[av.Packet], stream: av.VideoStream, longest_gap_s: float
) -> Iterator[av.VideoFrame]:
    """Where the next keyframe comes within longest_gap_s, only the keyframe is decoded.

    Elsewhere the frames that no other depends on are skipped, which are most B-frames.
    """
    decoder = stream.codec_context
    if decoder.codec.intra_only or decoder.codec.canonical_name not in _SKIPPING_CODECS:
        yield from decoded(
            _thinned(packets, longest_gap_s / 10) if decoder.codec.intra_only else packets
        )
        return
    held: list[av.Packet] = []  # from a keyframe on, until we know when the next one comes
    decoder.skip_frame = "NONREF"
    for packet in packets:
        is_near = (
            bool(held)
            and len(held) < _MAX_HELD
            and abs(_seconds_between(held[0], packet)) <= longest_gap_s
        )
        if held and is_near and packet.is_keyframe:
            yield from (frames := _keyframe_alone(held, stream))
            if not any(
                frame.pts == held[0].pts and frame.pict_type == PictureType.I for frame in frames
            ):
                yield from decoded(
                    itertools.chain(held, [packet], packets)
                )  # it refreshes a strip at a time
                return
            held = []
        elif held and not is_near:
            yield from decoded(held)
            held = []
        if held or packet.is_keyframe:
            held.append(packet)
        else:
            yield from decoded([packet])
    yield from decoded(held)


def _keyframe_alone(group: list[av.Packet], stream: av.VideoStream) -> list[av.VideoFrame]:
    """The decoder is emptied, as it would misplace or drop a keyframe of an open group without the frames between."""
    decoder, end = stream.codec_context, av.Packet()
    end.stream, end.time_base, decoder.skip_frame = stream, group[0].time_base, "NONKEY"
    frames = list(decoded([*group, end]))
    decoder.flush_buffers()
    decoder.skip_frame = "NONREF"
    return frames


def _thinned(packets: Iterator[av.Packet], step_s: float) -> Iterator[av.Packet]:
    kept = None
    for packet in packets:
        if kept is None or not 0 <= _seconds_between(kept, packet) < step_s:
            yield (kept := packet)


def _seconds_between(first: av.Packet, second: av.Packet) -> float:
    if first.pts is None or second.pts is None or not first.time_base or not second.size:
        return float("inf")
    return float((second.pts - first.pts) * first.time_base)
