"""Our own model folders: a pinned base, and for each trained part the tensors that differ from it."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from crossview.configs import DESIGNS, ImageConfig, LexiconConfig, PartConfig, TextConfig
from crossview.errors import CrossviewError
from crossview.models.checkpoints import TOKENIZER_FILES
from crossview.models.parts import (
    AddedPart,
    ImagePart,
    LexiconPart,
    Model,
    NetworkPart,
    Part,
    TextPart,
)
from crossview.models.weights import DamagedModelError, open_weights, save_weights
from crossview.progress import say
from crossview.storage import OWN_FOLDER_MARK, make_folder, read_json, sync, sync_folder, write_json

FORMAT = 1


@dataclass(frozen=True)
class NewPart:
    """What training hands over: the tensors that it changed of a tower, or all those of anything else."""

    config: PartConfig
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
    inherited, parts = start.parts if start else {}, dict(base.parts) if base else {}
    make_folder(folder)
    (folder / OWN_FOLDER_MARK).touch()
    entries = {}
    for name in sorted(
        {*inherited, *changed}, key=lambda name: (name not in ("image", "text"), name)
    ):  # towers first
        old, new, in_base = inherited.get(name), changed.get(name), parts.get(name)
        if isinstance(old, AddedPart) and not new and not old.fits(parts):
            say(
                f"The {name} part is left out: it was trained against towers that have changed since."
            )
            continue
        shared = in_base.weights if in_base else {}
        kept = old.weights if old and not (new and isinstance(old, AddedPart)) else {}
        tensors = {key: stored.read() for key, stored in kept.items() if stored != shared.get(key)}
        tensors |= new.tensors if new else {}
        if not tensors or not (source := new or old):
            continue
        save_weights(folder / f"{name}.safetensors", tensors)
        if not in_base and (
            tokenizer := getattr(new, "tokenizer_file", None)
            or getattr(old, "tokenizer_file", None)
        ):
            sync(shutil.copyfile(tokenizer, folder / tokenizer.name))
        parts[name] = part = _open_part(folder, name, source.config, in_base)
        entries[name] = {"design": part.config.design, "config": part.config.to_json()}
        if isinstance(part, AddedPart):
            entries[name]["trained_against"] = part.depends_on(parts)

    if logit_scale is None and start:
        logit_scale, logit_bias = start.logit_scale, start.logit_bias
    config = {
        "crossview_format": FORMAT,
        "base": base.name if base else None,
        "parts": entries,
        "fingerprints": {name: part.fingerprint for name, part in parts.items()},
        "logit_scale": logit_scale or 0.0,
        "logit_bias": logit_bias,
    }
    sync_folder(folder)  # the names of the weights have to outlast a power cut if config.json does
    write_json(folder / "config.json", config)  # last: it is what makes the folder a model


def read_folder(
    folder: Path, find_base: Callable[[str], Model], spare: Model | None = None
) -> Model:
    """Open a folder and check its parts. Those of `spare` may stand in for damaged ones."""
    config = read_json(folder / "config.json")
    if config["crossview_format"] > FORMAT:
        raise CrossviewError(
            f"The model {folder} has format {config['crossview_format']}, and this crossview reads format "
            f"{FORMAT}; upgrade crossview."
        )
    base = find_base(config["base"]) if config["base"] else None
    parts = dict(base.parts) if base else {}
    for name, entry in config["parts"].items():
        if not name.isidentifier():  # it becomes a file's name
            raise ValueError(name)
        saved_fingerprint = config["fingerprints"][name]
        try:
            parts[name] = _read_part(folder, name, entry, parts.get(name))
            _check_part(folder, name, parts[name], saved_fingerprint, base)
        except (DamagedModelError, FileNotFoundError):
            spare_part = spare.parts.get(name) if spare else None
            if spare_part is None or spare_part.fingerprint != saved_fingerprint:
                raise
            parts[name] = spare_part
    for name in parts.keys() - config["parts"].keys():  # those of the base
        _check_part(folder, name, parts[name], config["fingerprints"][name], base)
    return Model(str(folder), parts, config["logit_scale"], config["logit_bias"], base)


def _read_part(folder: Path, name: str, entry: dict[str, Any], in_base: Part | None) -> Part:
    config = DESIGNS[entry["design"]].from_json(entry["config"])
    part = _open_part(folder, name, config, in_base)
    if isinstance(part, AddedPart):
        return replace(part, trained_against=entry["trained_against"])
    return part


def _check_part(
    folder: Path, name: str, part: Part, saved_fingerprint: str, base: Model | None
) -> None:
    if part.fingerprint != saved_fingerprint:
        suspects = f"it or its base {base.name}" if base else "it"
        raise DamagedModelError(
            f"The {name} part of {folder} is not what was saved, as {suspects} was changed or damaged"
        )


def _open_part(folder: Path, name: str, config: PartConfig, in_base: Part | None) -> Part:
    weights = (in_base.weights if in_base else {}) | open_weights(folder / f"{name}.safetensors")
    if isinstance(config, ImageConfig):
        return ImagePart(config, weights)
    if isinstance(config, TextConfig):
        files = (
            [in_base.tokenizer_file]
            if isinstance(in_base, TextPart)
            else [folder / f for f in TOKENIZER_FILES]
        )
        return TextPart(config, weights, next(filter(Path.exists, files), files[-1]))
    return (
        LexiconPart(config, weights)
        if isinstance(config, LexiconConfig)
        else NetworkPart(config, weights)
    )
