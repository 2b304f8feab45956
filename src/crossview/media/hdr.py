"""Showing high dynamic range (HDR) on an ordinary screen, after ITU-R BT.2100 and BT.2408.

Taken as they are, the pixels of an HDR picture look grey. In the shapes, N counts colours.
"""

import functools

import numpy as np
from PIL import Image, ImageFilter

# The numbers that ITU-T H.273 gives to HDR's two transfer functions, and to its primaries.
PQ = 16
HLG = 18
BT2020 = 9
DISPLAY_P3 = 12

_WHITE_NITS = 203
_HLG_PEAK_NITS = 1000
# Light below this share of white stays as it is, and brighter light is squeezed into the rest.
_KNEE = 0.6

_TABLE_SIDE = 52  # entries of the colour table along each of red, green and blue
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593])
_BT2020_TO_BT709 = np.array(
    [
        [1.6605, -0.5876, -0.0728],
        [-0.1246, 1.1329, -0.0083],
        [-0.0182, -0.1006, 1.1187],
    ]
)
_DISPLAY_P3_TO_BT709 = np.array(
    [
        [1.2249, -0.2249, 0.0],
        [-0.0421, 1.0421, 0.0],
        [-0.0196, -0.0786, 1.0983],
    ]
)
_TO_BT709_BY_PRIMARIES = {BT2020: _BT2020_TO_BT709, DISPLAY_P3: _DISPLAY_P3_TO_BT709}

# The constants of the transfer functions, named as in BT.2100.
_PQ_M1 = 0.1593017578125
_PQ_M2 = 78.84375
_PQ_C1 = 0.8359375
_PQ_C2 = 18.8515625
_PQ_C3 = 18.6875
_PQ_PEAK_NITS = 10_000
_HLG_A = 0.17883277
_HLG_B = 0.28466892
_HLG_C = 0.55991073


def is_hdr(transfer: int) -> bool:
    """Tell whether a transfer function, numbered as in H.273, is one of high dynamic range."""
    return transfer in (PQ, HLG)


def tone_mapped(picture: Image.Image, transfer: int, primaries: int) -> Image.Image:
    """Return an RGB picture in sRGB. One that is not HDR is handed back as it is."""
    if not is_hdr(transfer):
        return picture
    return picture.filter(_colour_table(transfer, primaries))


@functools.cache
def _colour_table(transfer: int, primaries: int) -> ImageFilter.Color3DLUT:
    """Return the table that takes each HDR colour to its sRGB colour."""
    signal = _all_table_colours()  # (N, 3)
    nits = _pq_nits(signal) if transfer == PQ else _hlg_nits(signal)
    light = nits / _WHITE_NITS
    if primaries in _TO_BT709_BY_PRIMARIES:
        light = light @ _TO_BT709_BY_PRIMARIES[primaries].T
    light = _squeeze_highlights(light.clip(1e-9))
    srgb = srgb_signal(light)
    return ImageFilter.Color3DLUT(_TABLE_SIDE, srgb.astype(np.float32))


def _all_table_colours() -> np.ndarray:
    """Return the table's RGB inputs (N, 3) from 0 to 1, in Pillow's order: red changes fastest."""
    grid = np.indices((_TABLE_SIDE, _TABLE_SIDE, _TABLE_SIDE))
    blue_green_red = grid.reshape(3, -1).T
    red_green_blue = blue_green_red[:, ::-1]
    return red_green_blue / (_TABLE_SIDE - 1)


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    """Return the light (N, 3) that a screen gives for a signal of the perceptual quantiser."""
    power = signal ** (1 / _PQ_M2)
    ratio = (power - _PQ_C1).clip(0) / (_PQ_C2 - _PQ_C3 * power)
    return _PQ_PEAK_NITS * ratio ** (1 / _PQ_M1)


def _hlg_nits(signal: np.ndarray) -> np.ndarray:
    """Return the light (N, 3) that a screen gives for a signal in hybrid log-gamma."""
    dark = signal**2 / 3
    bright = (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12
    scene_light = np.where(signal <= 0.5, dark, bright)
    luminance = scene_light @ _BT2020_LUMA  # (N,)
    gain = luminance[:, None] ** 0.2  # the screen's gamma is 1.2
    return _HLG_PEAK_NITS * gain * scene_light


def _squeeze_highlights(light: np.ndarray) -> np.ndarray:
    """Bring light (N, 3) below 1. Each channel goes alone, so highlights turn white, not tinted."""
    headroom = 1 - _KNEE
    excess = (light - _KNEE).clip(0) / headroom
    return np.minimum(light, _KNEE) + headroom * excess / (1 + excess)


def srgb_signal(light: np.ndarray) -> np.ndarray:
    """Return the sRGB values, from 0 to 1, of linear light in which white is 1."""
    dark = 12.92 * light
    bright = 1.055 * light ** (1 / 2.4) - 0.055
    return np.where(light < 0.0031308, dark, bright)
