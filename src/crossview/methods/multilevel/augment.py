"""Colour augmentation, for whole batches on the device, so that the loader has only to decode and crop."""

import torch
from torch import Tensor

JITTER, HUE_TURNS, ONE_CHANNEL_CHANCE = 0.5, 0.25, 0.5
_TO_YIQ = torch.tensor([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


def jitter_colours(clips: Tensor) -> Tensor:
    """(B, T, S, S, 3) from 0 to 255. Every frame gets its own brightness, contrast, saturation and hue."""
    pixels, to_yiq = clips.flatten(0, 1).float(), _TO_YIQ.to(clips.device)  # (n, S, S, 3)
    brightness, contrast, saturation, hue = (
        2 * torch.rand(4, len(pixels), 1, 1, device=clips.device) - 1
    )
    luma, *chroma = (pixels @ to_yiq.T * (1 + JITTER * brightness[..., None])).unbind(dim=3)
    mean, angle = luma.mean(dim=(1, 2), keepdim=True), 2 * torch.pi * HUE_TURNS * hue
    colour = torch.complex(*chroma) * torch.polar(
        (1 + JITTER * saturation) * (1 + JITTER * contrast), angle
    )
    mixed = torch.stack(
        [mean + (luma - mean) * (1 + JITTER * contrast), colour.real, colour.imag], dim=3
    )
    pixels = (mixed @ to_yiq.inverse().T).clamp(0, 255)
    channel = torch.randint(3, (len(pixels), 1, 1, 1), device=clips.device).expand_as(pixels)
    is_grey = torch.rand(len(pixels), 1, 1, 1, device=clips.device) < ONE_CHANNEL_CHANCE
    return torch.where(is_grey, pixels.gather(3, channel), pixels).view(clips.shape)
