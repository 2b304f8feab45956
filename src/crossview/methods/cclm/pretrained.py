"""Swin and XLM-R checkpoints in the layout of transformers, as the weights that CCLM starts from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from crossview.configs import TextConfig
from crossview.errors import UsageError
from crossview.methods.cclm.config import SwinConfig
from crossview.models.checkpoints import checkpoint_tensors
from crossview.models.sources import find_folder
from crossview.models.weights import read_model_json

State = dict[str, Tensor]

_BLOCK = [
    (r"attention\.self\.relative_position_bias_table", "offset_bias"),
    (r"attention\.self\.", "attention."),
    (r"attention\.output\.dense", "attention.output"),
    (r"attention\.output\.LayerNorm|layernorm_before", "attention_norm"),
    (r"output\.LayerNorm|layernorm_after", "ffn_norm"),
    (r"intermediate\.dense", "ffn.expand"),
    (r"output\.dense", "ffn.contract"),
]
_SWIN = [
    *_BLOCK,
    (r"^swin\.", ""),
    (r"embeddings\.patch_embeddings\.projection", "patches"),
    (r"embeddings\.norm", "input_norm"),
    (r"encoder\.layers\.(\d+)\.blocks\.(\d+)\.offset", r"stages.\1.\2.offset"),
    (r"encoder\.layers\.(\d+)\.blocks\.(\d+)", r"stages.\1.\2.block"),
    (r"encoder\.layers\.(\d+)\.downsample", r"stages.\1.merge"),
    (r"reduction", "linear"),
    (r"^layernorm", "norm"),
]
_ROBERTA = [
    *_BLOCK,
    (r"^roberta\.", ""),
    (r"^encoder\.layer", "blocks"),
    (r"^embeddings\.LayerNorm", "input_norm"),
]


def renamed(
    name: str, model_type: str, renames: Iterable[tuple[str, str]]
) -> tuple[Path, dict[str, Any], State]:
    """A checkpoint's folder, its configuration, and its tensors under our names."""
    folder = find_folder(name)
    config, state = read_model_json(folder / "config.json"), {}
    if config.get("model_type") != model_type:
        raise UsageError(
            f"{name} is a model of type {config.get('model_type')}, where {model_type} is needed."
        )
    for key, stored in checkpoint_tensors(folder).items():
        for pattern, replacement in renames:
            key = re.sub(pattern, replacement, key)
        state[key] = torch.from_numpy(stored.read())
    return folder, config, state


def read_swin(name: str, like: SwinConfig) -> tuple[SwinConfig, State]:
    """All of a `SwinTower` but its projection. The sizes are the checkpoint's."""
    _, config, state = renamed(name, "swin", _SWIN)
    width, depths = len(state["norm.weight"]), tuple(config["depths"])
    sizes = {
        "width": width,
        "ffn_width": 4 * width,
        "layers": sum(depths),
        "heads": config["num_heads"][-1],
    }
    sizes |= {
        "image_size": config["image_size"],
        "patch_size": config["patch_size"],
        "window": config["window_size"],
    }
    return replace(like, depths=depths, **sizes), {
        k: t for k, t in state.items() if not k.startswith("classifier")
    }


@dataclass(frozen=True)
class Roberta:
    config: TextConfig
    tokenizer_file: Path
    tower: State  # all but the projection
    fusion: State  # a stack's blocks, without their cross-attention
    word_head: State
    mask_token: Tensor


def read_roberta(name: str, like: TextConfig, fusion_layers: int) -> Roberta:
    """Of 24 layers, a tower of 6 and a fusion model of 6 get numbers 1, 3, …, 23. The widths are the checkpoint's."""
    folder, config, state = renamed(name, "xlm-roberta", _ROBERTA)
    if not (step := config["num_hidden_layers"] // (like.layers + fusion_layers)):
        raise UsageError(
            f"{name} has too few layers for {like.layers} of text and {fusion_layers} of fusion."
        )

    def blocks(first: int, count: int) -> State:
        prefixes = {
            f"blocks.{(first + number + 1) * step - 1}.": f"blocks.{number}."
            for number in range(count)
        }
        return {
            new + key.removeprefix(old): tensor
            for old, new in prefixes.items()
            for key, tensor in state.items()
            if key.startswith(old)
        }

    tokens = state["embeddings.word_embeddings.weight"]
    # Its positions count from 2, and every token has the first type.
    positions = state["embeddings.position_embeddings.weight"][2 : 2 + 2 * like.length]
    tower = {
        "tokens": tokens,
        "positions": positions + state["embeddings.token_type_embeddings.weight"][0],
    }
    tower |= {
        key: tensor for key, tensor in state.items() if key.startswith("input_norm")
    } | blocks(0, like.layers)
    sizes = {
        "width": tokens.shape[1],
        "heads": config["num_attention_heads"],
        "ffn_width": config["intermediate_size"],
    }
    head = {
        key[8:].replace("layer_", ""): tensor
        for key, tensor in state.items()
        if key.startswith("lm_head.")
    }
    return Roberta(
        replace(like, vocabulary=len(tokens), norm_eps=config["layer_norm_eps"], **sizes),
        folder / "tokenizer.json",
        tower,
        blocks(like.layers, fusion_layers),
        head,
        tokens[-1],
    )
