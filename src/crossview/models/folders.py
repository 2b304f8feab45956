"""Our own model folders: a pinned base, and for each trained part the tensors that differ from it."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from crossview.architecture import ImageConfig, TextConfig
from crossview.errors import CrossviewError
from crossview.models.checkpoints import TOKENIZER_FILES
from crossview.models.parts import ImagePart, Model, Part, TextPart
from crossview.models.weights import open_weights
from crossview.storage import OWN_FOLDER_MARK, read_json, sync, write_json

FORMAT = 1


@dataclass(frozen=True)
class NewPart:
    """What training hands over: the tensors that it changed, which for a new tower is all of them."""

    config: ImageConfig | TextConfig
    tensors: Mapping[str, np.ndarray]
    tokenizer_file: Path | None = None


def save_model(
    folder: Path,
    start: Model | None,
    changed: Mapping[str, NewPart],
    logit_scale: float | None = None,
    logit_bias: float | None = None,
) -> None:
    """Write `start` with these changes. The folder needs only the base, never the folder of `start`.

    With no logit_scale, the scale and bias are those of `start`.
    """
    base = start if start and start.is_checkpoint else start and start.base
    inherited = start.parts if start else {}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OWN_FOLDER_MARK).touch()
    own: dict[str, Part] = {}
    for name in dict.fromkeys([*inherited, *changed]):
        old, new, in_base = inherited.get(name), changed.get(name), base.parts[name] if base else None
        shared = in_base.weights if in_base else {}
        tensors = (
            {key: stored.read() for key, stored in old.weights.items() if stored != shared.get(key)} if old else {}
        )
        tensors |= new.tensors if new else {}
        if not tensors:
            continue
        save_file({key: np.ascontiguousarray(array) for key, array in tensors.items()}, folder / f"{name}.safetensors")
        sync(folder / f"{name}.safetensors")
        source = new or old
        assert source is not None
        if not in_base and (tokenizer := getattr(source, "tokenizer_file", None)):
            sync(shutil.copyfile(tokenizer, folder / tokenizer.name))
        own[name] = _open_part(folder, name, source.config, in_base)

    fingerprints = {name: part.fingerprint for name, part in {**(base.parts if base else {}), **own}.items()}
    if logit_scale is None and start:
        logit_scale, logit_bias = start.logit_scale, start.logit_bias
    config = {
        "crossview_format": FORMAT,
        "base": base.name if base else None,
        "parts": {
            name: {
                "config": asdict(part.config),
                "trained_against": {other: fingerprints[other] for other in fingerprints if other != name},
            }
            for name, part in own.items()
        },
        "fingerprints": fingerprints,
        "logit_scale": logit_scale or 0.0,
        "logit_bias": logit_bias,
    }
    write_json(folder / "config.json", config)  # last: it is what makes the folder a model


def read_folder(folder: Path, find_base: Callable[[str], Model]) -> Model:
    config = read_json(folder / "config.json")
    if config["crossview_format"] > FORMAT:
        raise CrossviewError(
            f"The model {folder} has format {config['crossview_format']}, and this crossview reads format "
            f"{FORMAT}; upgrade crossview."
        )
    base = find_base(config["base"]) if config["base"] else None
    parts = dict(base.parts) if base else {}
    for name, kind in [("image", ImageConfig), ("text", TextConfig)]:
        if entry := config["parts"].get(name):
            fields = {key: tuple(value) if isinstance(value, list) else value for key, value in entry["config"].items()}
            parts[name] = _open_part(folder, name, kind(**fields), parts.get(name))
    for name, part in parts.items():
        if part.fingerprint != config["fingerprints"][name]:
            suspects = f"it or its base {base.name}" if base else "it"
            raise CrossviewError(
                f"The {name} part of {folder} is not what was saved; {suspects} was changed or damaged."
            )
    return Model(str(folder), parts, config["logit_scale"], config["logit_bias"], base)


def _open_part(folder: Path, name: str, config: ImageConfig | TextConfig, in_base: Part | None) -> Part:
    weights = (in_base.weights if in_base else {}) | open_weights(folder / f"{name}.safetensors")
    if isinstance(config, ImageConfig):
        return ImagePart(config, weights)
    if isinstance(in_base, TextPart):
        return TextPart(config, weights, in_base.tokenizer_file)
    files = [folder / file for file in TOKENIZER_FILES]
    return TextPart(config, weights, next(filter(Path.exists, files), files[-1]))
