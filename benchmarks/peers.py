"""The other ways to encode photos, videos and queries that crossview is timed against."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image

from crossview.models.sources import DEFAULT_MODEL

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Encode = Callable[[Sequence[Image.Image]], object]

COLD_SCRIPT = f"""
import sys, torch, transformers
load = lambda kind: kind.from_pretrained({DEFAULT_MODEL!r}, local_files_only=True)
model, tokenizer = load(transformers.AutoModel), load(transformers.AutoTokenizer)
with torch.inference_mode():
    model.get_text_features(tokenizer(sys.argv[1:], padding="max_length", max_length=64, return_tensors="pt").input_ids)
"""


def with_transformers() -> Encode:
    import torch
    from transformers import AutoModel, SiglipImageProcessorPil

    model, processor = (
        AutoModel.from_pretrained(DEFAULT_MODEL),
        SiglipImageProcessorPil.from_pretrained(DEFAULT_MODEL),
    )
    return torch.inference_mode()(
        lambda pictures: model.get_image_features(**processor(pictures, return_tensors="pt"))
    )


def export_onnx(folder: Path) -> None:
    """The default model's image tower, and a CLIP B/32 with random weights."""
    import torch
    import transformers

    towers = {
        "siglip": transformers.AutoModel.from_pretrained(DEFAULT_MODEL).vision_model,
        "b32": transformers.CLIPVisionModel(transformers.CLIPVisionConfig()),
    }

    class Pooled(torch.nn.Module):
        def __init__(self, tower: torch.nn.Module) -> None:
            super().__init__()
            self.tower = tower

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            return self.tower(pixel_values=pixels).pooler_output

    for name, tower in towers.items():
        example = (torch.zeros(8, 3, 224, 224),)
        torch.onnx.export(
            Pooled(tower).eval(), example, folder / f"{name}.onnx", input_names=["x"], dynamo=False
        )


def with_onnx_runtime(file: Path) -> Encode:
    import onnxruntime

    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])

    def encode(pictures: Sequence[Image.Image]) -> object:
        pixels = np.stack(
            [picture.resize((224, 224), Image.Resampling.BILINEAR) for picture in pictures]
        )
        return session.run(None, {"x": (pixels.transpose(0, 3, 1, 2) / np.float32(127.5) - 1)})

    return encode


def photo_loop(encode: Encode, files: Sequence[Path]) -> None:
    for start in range(0, len(files), 8):
        encode([Image.open(file).convert("RGB") for file in files[start : start + 8]])


def video_loop(encode: Encode, file: Path) -> None:
    """Decodes every frame, on all cores, and encodes one a second."""
    with av.open(file) as container:
        stream, pictures = container.streams.video[0], []
        stream.thread_type = "AUTO"
        for number, frame in enumerate(container.decode(stream)):
            if number % round(stream.average_rate) == 0:
                pictures.append(frame.to_image())
            if len(pictures) == 8:
                encode(pictures)
                pictures = []
    if pictures:
        encode(pictures)
