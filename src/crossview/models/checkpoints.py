"""SigLIP and CLIP checkpoints in the layout of transformers, read as our parts."""

import re
from pathlib import Path
from typing import Any

from crossview.configs import ImageConfig, TextConfig
from crossview.errors import CrossviewError
from crossview.models.parts import ImagePart, Model, TextPart
from crossview.models.weights import Weights, open_weights, read_model_json

TOKENIZER_FILES = ("tokenizer.model", "spiece.model", "tokenizer.json")  # the fastest to load first

# Applied in order to a tensor's name in the checkpoint; the result is "<part>:<name in our tower>".
_RENAMES = [
    (r"^text_model\.head\.|^text_projection\.", "text:projection."),
    (r"^visual_projection\.", "image:projection."),
    (r"^vision_model\.head\.", "image:pool."),
    (r"^vision_model\.", "image:"),
    (r"^text_model\.", "text:"),
    (r"embeddings\.position_embedding\.weight", "positions"),
    (r"embeddings\.token_embedding\.weight", "tokens"),
    (r"embeddings\.class_embedding", "class_token"),
    (r"embeddings\.patch_embedding", "patches"),
    (r"encoder\.layers", "blocks"),
    (r"pre_layrnorm", "input_norm"),
    (r"post_layernorm|final_layer_norm", "norm"),
    (r"layer_norm1", "attention_norm"),
    (r"layer_norm2|layernorm", "ffn_norm"),
    (r"self_attn", "attention"),
    (r"q_proj", "query"),
    (r"k_proj", "key"),
    (r"v_proj", "value"),
    (r"out_proj", "output"),
    (r"mlp\.fc1", "ffn.expand"),
    (r"mlp\.fc2", "ffn.contract"),
]


def our_names(name: str) -> list[str]:
    """Our names for a checkpoint's tensor: one, or three where it packs query, key and value together."""
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    if "in_proj_" in name:
        return [name.replace("in_proj_", f"{role}.") for role in ("query", "key", "value")]
    return [name]


def checkpoint_tensors(folder: Path) -> Weights:
    files = sorted(folder.glob("model*.safetensors"))
    if not files:
        raise CrossviewError(
            f"{folder} has no safetensors weights, and pickled ones are never loaded."
        )
    return {name: tensor for file in files for name, tensor in open_weights(file).items()}


def read_checkpoint(folder: Path, name: str) -> Model:
    config = read_model_json(folder / "config.json")
    family = config.get("model_type")
    if family not in ("siglip", "clip"):
        raise CrossviewError(
            f"{name} is a model of type {family}; crossview runs the types siglip and clip."
        )
    tokenizer = next((folder / file for file in TOKENIZER_FILES if (folder / file).exists()), None)
    if tokenizer is None:
        raise CrossviewError(
            f"{name} has no tokenizer: it needs one of {', '.join(TOKENIZER_FILES)}."
        )

    tensors = checkpoint_tensors(folder)
    parts: dict[str, Weights] = {"image": {}, "text": {}, "": {}}
    for theirs, tensor in tensors.items():
        names = our_names(theirs)
        for ours, chunk in zip(names, tensor.chunks(3) if len(names) == 3 else [tensor]):
            part, _, key = ours.rpartition(":")
            parts[part][key] = chunk
    image, text, siglip = parts["image"], parts["text"], family == "siglip"

    output_width = text["projection.weight"].shape[0]
    vision, language = config.get("vision_config", {}), config.get("text_config", {})
    image_config = ImageConfig(
        **_tower_shape(image, vision, siglip, heads=12),
        **_preprocessing(folder, siglip, vision.get("image_size", 224)),
        output_width=output_width,
        patch_size=image["patches.weight"].shape[-1],
        readout="attention" if siglip else "class",
    )
    text_config = TextConfig(
        **_tower_shape(text, language, siglip, heads=12 if siglip else 8),
        output_width=output_width,
        vocabulary=text["tokens"].shape[0],
        length=text["positions"].shape[0],
        readout="last" if siglip else "end",
    )
    return Model(
        name,
        {"image": ImagePart(image_config, image), "text": TextPart(text_config, text, tokenizer)},
        is_checkpoint=True,
        logit_scale=tensors["logit_scale"].read().item(),
        logit_bias=tensors["logit_bias"].read().item() if siglip else None,
    )


def _tower_shape(
    weights: Weights, config: dict[str, Any], siglip: bool, heads: int
) -> dict[str, Any]:
    """A checkpoint's configuration omits what equals its class's defaults, so sizes come from the tensors."""
    ffn_width, width = weights["blocks.0.ffn.expand.weight"].shape
    return {
        "width": width,
        "ffn_width": ffn_width,
        "layers": len({name.split(".")[1] for name in weights if name.startswith("blocks.")}),
        "heads": config.get("num_attention_heads", heads),
        "activation": config.get("hidden_act", "gelu_pytorch_tanh" if siglip else "quick_gelu"),
        "norm_eps": config.get("layer_norm_eps", 1e-6 if siglip else 1e-5),
    }


def _preprocessing(folder: Path, siglip: bool, image_size: int) -> dict[str, Any]:
    if (folder / "preprocessor_config.json").exists():
        settings = read_model_json(folder / "preprocessor_config.json")
    else:  # where a processor of transformers 5 saves them
        settings = read_model_json(folder / "processor_config.json")["image_processor"]
    size = settings.get("size", image_size)
    short_side = size.get("shortest_edge") if isinstance(size, dict) else size
    return {
        "image_size": image_size,
        "short_side": None if siglip else short_side,
        "resample": settings.get("resample", 3),
        "mean": tuple(settings["image_mean"]),
        "std": tuple(settings["image_std"]),
    }
