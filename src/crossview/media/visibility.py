"""Showing pictures that would come out blank: light drawings on nothing, and fading animations."""

import contextlib
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

WHITE_GROUND = (255, 255, 255)
DARK_GROUND = (40, 40, 40)

_DRAWING_SKETCH_SIZE = (128, 128)
_LIGHT_LEVEL = 200  # of 255; anything lighter is hard to see on white
_ALL_LIGHT_SHARE = 0.999
_MOSTLY_LIGHT_SHARE = 0.5
_MIN_CLEAR_SHARE = 0.005
_MIN_CLEAR_SHARE_IF_MIXED = 0.25  # a screenshot with round corners or a margin has less

_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")  # the pages of a TIFF are no animation
_FRAME_SKETCH_SIDE = 64
_BLANK_RANGE = 12  # of 255, from a sketch's darkest cell to its brightest
_FAINT_CONTRAST = 24  # of 255, as a standard deviation
_MIN_FADE_GAIN = 2  # in contrast, from the first frame to the end of its fade
_MIN_FADE_CORRELATION = 0.8
_MIN_GAIN = 1.03  # for a later frame to be preferred to an earlier one
_MAX_FRAMES = 300
_MAX_SEARCHED_PIXELS = 200_000_000

# Returns an RGB picture of a frame as it is shown, reduced as far as a short side allows.
Show = Callable[[Image.Image, int], Image.Image]


def ground_for(colours: Image.Image, alpha: Image.Image) -> tuple[int, int, int]:
    """Return the colour to show behind a picture: white, unless the picture would be lost on it."""
    if alpha.getextrema() == (255, 255):
        return WHITE_GROUND
    sketch = Image.merge("LA", [colours.convert("L"), alpha])
    grey, small_alpha = sketch.resize(_DRAWING_SKETCH_SIZE, Image.Resampling.BOX).split()
    is_light = np.asarray(grey) >= _LIGHT_LEVEL
    opacity = np.asarray(small_alpha) / 255
    clear_share = 1 - opacity.mean()
    light_share = _weighted_share(is_light, opacity)
    if light_share >= _ALL_LIGHT_SHARE and clear_share >= _MIN_CLEAR_SHARE:
        return DARK_GROUND
    if light_share < _MOSTLY_LIGHT_SHARE or clear_share < _MIN_CLEAR_SHARE_IF_MIXED:
        return WHITE_GROUND

    # A white figure with a dark outline or a shadow shows well enough on white.
    least_opacity_nearby = np.asarray(small_alpha.filter(ImageFilter.MinFilter(3))) / 255
    outline = opacity - least_opacity_nearby
    if _weighted_share(is_light, outline) >= _MOSTLY_LIGHT_SHARE:
        return DARK_GROUND
    return WHITE_GROUND


def _weighted_share(is_counted: np.ndarray, weights: np.ndarray) -> float:
    return float(weights[is_counted].sum() / max(weights.sum(), 1e-9))


def is_animation(image: Image.Image) -> bool:
    """Tell whether an opened picture has several frames that are played in turn."""
    if image.format not in _ANIMATED_FORMATS:
        return False
    with contextlib.suppress(Exception):  # a GIF has to be read on for this, and may be damaged
        return bool(getattr(image, "is_animated", False))
    return False


def telling_frame(animation: Image.Image, show: Show) -> tuple[int, Image.Image]:
    """Return the number and the picture of the frame that stands for an animation.

    That is the first frame. But if that is blank, it is the frame with the most contrast, and if
    it is the faint start of a fade, the end of that fade.
    """
    first_sketch = _sketch(animation, show)
    is_blank = np.ptp(first_sketch, axis=(0, 1)).max() <= _BLANK_RANGE
    if _contrast(first_sketch) >= _FAINT_CONTRAST:
        return 0, animation

    best = (0, animation.copy())
    contrast_to_beat = _MIN_FADE_GAIN * _contrast(first_sketch)
    affordable_frames = _MAX_SEARCHED_PIXELS // (animation.width * animation.height)
    with contextlib.suppress(Exception):  # the frames end with an EOFError, or at a damaged one
        for number in range(1, min(_MAX_FRAMES, affordable_frames)):
            animation.seek(number)
            sketch = _sketch(animation, show)
            if not is_blank and _correlation(first_sketch, sketch) < _MIN_FADE_CORRELATION:
                break  # it shows something else by now
            if _contrast(sketch) > contrast_to_beat:
                best = (number, animation.copy())
                contrast_to_beat = _MIN_GAIN * _contrast(sketch)
    return best


def _sketch(frame: Image.Image, show: Show) -> np.ndarray:
    """Return a small copy (side, side, 3) of the frame."""
    size = (_FRAME_SKETCH_SIDE, _FRAME_SKETCH_SIDE)
    small = show(frame, _FRAME_SKETCH_SIDE).resize(size, Image.Resampling.BOX)
    return np.asarray(small, np.float32)


def _contrast(sketch: np.ndarray) -> float:
    return float(sketch.std(axis=(0, 1)).mean())


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    one = one - one.mean(axis=(0, 1))
    other = other - other.mean(axis=(0, 1))
    lengths = np.linalg.norm(one) * np.linalg.norm(other)
    return float((one * other).sum() / max(lengths, 1e-9))
