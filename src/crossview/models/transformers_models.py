"""Pretrained networks that the published methods take their features from, run through transformers."""

import functools
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps

from crossview.errors import UsageError
from crossview.media.spectra import RATE
from crossview.models.runtime.torch_runtime import best_device
from crossview.models.sources import find_folder
from crossview.models.weights import read_model_json

RESNET_SIDE, RESNET_CROP = 256, 224
WHISPER_WINDOW_S, WHISPER_STEPS_A_SECOND = 30, 50
_IMAGENET = (
    np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
)  # mean and spread


@functools.cache
def pretrained(name: str, model_type: str, class_name: str, **options: Any) -> Any:
    import transformers

    folder = find_folder(name)
    if (found := read_model_json(folder / "config.json").get("model_type")) != model_type:
        raise UsageError(f"{name} is a model of type {found}, where {model_type} is needed.")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    kind = getattr(transformers, class_name)
    return (
        kind.from_pretrained(folder, use_safetensors=True, dtype=torch.float32, **options)
        .to(best_device())
        .eval()
    )


@torch.no_grad()
def resnet_stages(name: str, pictures: list[Image.Image]) -> list[torch.Tensor]:
    """The maps (B, C, H, W) that each of the four stages puts out for the pictures' centres."""
    model, margin = pretrained(name, "resnet", "ResNetModel"), (RESNET_SIDE - RESNET_CROP) // 2
    squares = np.array([ImageOps.fit(picture, (RESNET_SIDE, RESNET_SIDE)) for picture in pictures])
    pixels = torch.tensor(
        (squares[:, margin:-margin, margin:-margin] - _IMAGENET[0]) / _IMAGENET[1]
    )
    return list(
        model(pixels.permute(0, 3, 1, 2).to(model.device), output_hidden_states=True).hidden_states[
            1:
        ]
    )


@torch.no_grad()
def whisper_states(model: Any, samples: np.ndarray) -> torch.Tensor:
    """Its encoder's, for up to WHISPER_WINDOW_S of sound, which is padded to that: (1, 1500, W)."""
    from transformers import WhisperFeatureExtractor

    spectra = WhisperFeatureExtractor(model.config.num_mel_bins)(
        samples, sampling_rate=RATE, return_tensors="pt"
    )
    return model.get_encoder()(spectra.input_features.to(model.device)).last_hidden_state


def heard_features(name: str, samples: np.ndarray, times_s: np.ndarray, width: int) -> np.ndarray:
    """A Whisper encoder's states over the second around each time, with neighbouring channels averaged → (T, width)."""
    model, features = (
        pretrained(name, "whisper", "WhisperModel"),
        np.zeros((len(times_s), width), np.float32),
    )
    for window in np.unique(times_s // WHISPER_WINDOW_S).astype(int):
        if not (
            sound := samples[window * WHISPER_WINDOW_S * RATE :][: WHISPER_WINDOW_S * RATE]
        ).any():
            continue
        states = F.adaptive_avg_pool1d(whisper_states(model, sound)[0], width).cpu().numpy()
        for row in np.flatnonzero(times_s // WHISPER_WINDOW_S == window):
            step, reach = (
                int(times_s[row] % WHISPER_WINDOW_S * WHISPER_STEPS_A_SECOND),
                WHISPER_STEPS_A_SECOND // 2,
            )
            features[row] = states[max(0, step - reach) : step + reach].mean(axis=0)
    return features
