"""Telling which files gave wrong pictures before `DECODER_VERSION` 1, with little decoding."""

from pathlib import Path

import av

from crossview.media import hdr
from crossview.media.colour_codes import colour_code_of
from crossview.media.photos import is_shown_on_dark, open_picture, representative_frame
from crossview.media.raw import may_be_raw
from crossview.media.video_frames import assumed_colour_matrix, is_interlaced, is_mirrored
from crossview.media.videos import Video


def was_photo_misread(path: Path, short_side: int) -> bool:
    """Tell whether a photo looks different now. Raise OSError if its bytes cannot be read.

    Only an animation or a picture with an alpha channel is decoded for this.
    """
    with path.open("rb") as file:
        is_camera_raw = may_be_raw(file) and path.suffix.lower() not in (".tif", ".tiff")
        if is_camera_raw:
            return False
        try:
            with open_picture(file) as image:
                code = colour_code_of(image)
                if hdr.is_hdr(code.transfer):
                    was_tone_mapped = "nclx_profile" in image.info
                    has_icc_profile = bool(image.info.get("icc_profile"))
                    if not was_tone_mapped or has_icc_profile or code.primaries == hdr.DISPLAY_P3:
                        return True
                number, frame = representative_frame(image)
                return number > 0 or is_shown_on_dark(frame, short_side)
        except Exception as error:
            if getattr(error, "errno", None):
                raise
            return False  # it is not one of Pillow's pictures, and those alone have changed


def was_video_misread(path: Path) -> bool:
    """Tell from a few frames whether a video looks different now, or raise UnreadableError."""
    with Video(path) as video, video.naming_errors():
        return any(_was_frame_misread(frame) for frame in video.typical_frames())


def _was_frame_misread(frame: av.VideoFrame) -> bool:
    if is_interlaced(frame) or is_mirrored(frame):
        return True
    if hdr.is_hdr(frame.color_trc) and frame.color_primaries == hdr.DISPLAY_P3:
        return True
    return assumed_colour_matrix(frame) is not None
