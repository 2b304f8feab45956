"""High dynamic range as an ordinary screen shows it (ITU-R BT.2100 and BT.2408). Taken as it is, it looks grey."""

import functools

import numpy as np
from PIL import Image, ImageFilter

PQ, HLG, BT2020 = 16, 18, 9  # as H.273 numbers transfer functions and primaries
WHITE_NITS, HLG_PEAK_NITS = 203, 1000
KNEE = (
    0.6  # of white: what is darker stays as it is, and what is brighter is squeezed into the rest
)

_STEPS = 52  # a side of the colour table
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593])
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


def tone_mapped(picture: Image.Image, transfer: int, primaries: int) -> Image.Image:
    """An RGB picture in sRGB. One that is not HDR is handed back."""
    return (
        picture.filter(_table(transfer, primaries == BT2020)) if transfer in (PQ, HLG) else picture
    )


@functools.cache
def _table(transfer: int, is_wide: bool) -> ImageFilter.Color3DLUT:
    signal = np.indices((_STEPS,) * 3).reshape(3, -1).T[:, ::-1] / (
        _STEPS - 1
    )  # (N, 3), red changing fastest
    light = (_pq_nits(signal) if transfer == PQ else _hlg_nits(signal)) / WHITE_NITS
    light = (light @ _BT2020_TO_BT709.T if is_wide else light).clip(1e-9)
    over = (light - KNEE).clip(0) / (
        1 - KNEE
    )  # by channel, so that highlights turn white and not tinted
    light = np.minimum(light, KNEE) + (1 - KNEE) * over / (1 + over)
    srgb = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(_STEPS, srgb.astype(np.float32))


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    power = signal ** (1 / 78.84375)
    return 10_000 * ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (
        1 / 0.1593017578125
    )


def _hlg_nits(signal: np.ndarray) -> np.ndarray:
    scene = np.where(
        signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    )
    return HLG_PEAK_NITS * (scene @ _BT2020_LUMA)[:, None] ** 0.2 * scene
