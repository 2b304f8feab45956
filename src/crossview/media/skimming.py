"""Decoding only as much of a large video as the sampler looks at."""

from collections.abc import Iterator

import av

_SKIPPING_CODECS = {"h264", "hevc", "mpeg2video", "mpeg4"}  # their decoders can be told what to skip at any time
_MAX_HELD = 1000  # packets


def skimmed(packets: Iterator[av.Packet], stream: av.VideoStream, longest_gap_s: float) -> Iterator[av.Packet]:
    """Pass on the packets, to be decoded one by one, having told the decoder what it may skip of each.

    Where the next keyframe comes within longest_gap_s, that is all but the keyframe. Elsewhere it is the frames
    that no other depends on, which are most B-frames.
    """
    decoder = stream.codec_context
    if decoder.codec.intra_only:
        yield from _thinned(packets, longest_gap_s / 10)
        return
    if decoder.codec.canonical_name not in _SKIPPING_CODECS:
        yield from packets
        return
    held: list[av.Packet] = []  # from a keyframe on, until we know when the next one comes
    decoder.skip_frame = "NONREF"
    for packet in packets:
        is_near = bool(held) and len(held) < _MAX_HELD and abs(_seconds_between(held[0], packet)) <= longest_gap_s
        if held and (packet.is_keyframe or not is_near):
            decoder.skip_frame = "NONKEY" if is_near else "NONREF"
            yield from held
            decoder.skip_frame, held = "NONREF", []
        if held or packet.is_keyframe:
            held.append(packet)
        else:
            yield packet
    yield from held


def _thinned(packets: Iterator[av.Packet], step_s: float) -> Iterator[av.Packet]:
    kept = None
    for packet in packets:
        if kept is None or not 0 <= _seconds_between(kept, packet) < step_s:
            yield (kept := packet)


def _seconds_between(first: av.Packet, second: av.Packet) -> float:
    if first.pts is None or second.pts is None or not first.time_base or not second.size:
        return float("inf")
    return float((second.pts - first.pts) * first.time_base)
