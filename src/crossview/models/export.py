"""A tuned SigLIP or CLIP, back in the layout of transformers."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from crossview.errors import UsageError
from crossview.models.checkpoints import checkpoint_tensors, our_names
from crossview.models.sources import find_model
from crossview.models.weights import save_weights
from crossview.storage import PathLike, absolute, check_own_folder, read_json, write_json


def export_model(model: PathLike, out: PathLike) -> Path:
    """Write a whole checkpoint, which `transformers.AutoModel.from_pretrained(out)` loads."""
    tuned, out = find_model(model), absolute(out)
    check_own_folder(out)
    base = tuned if tuned.is_checkpoint else tuned.base
    if base is None:
        raise UsageError(
            f"{model} was trained from nothing; only a tuned SigLIP or CLIP can be exported."
        )
    if tuned.lexicon:
        raise UsageError(
            f"{model} has a lexicon, for which the format of transformers has no place."
        )
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UsageError(f"{out} holds something else; give --out a new folder.")
    source = base.text.tokenizer_file.parent
    scalars = {"logit_scale": tuned.logit_scale, "logit_bias": tuned.logit_bias}
    tensors = {}
    for theirs, stored in checkpoint_tensors(source).items():
        if theirs in scalars:
            value = stored.read().item() if scalars[theirs] is None else scalars[theirs]
            tensors[theirs] = np.full(stored.shape, value, np.float32)
        else:
            pieces = [
                tuned.parts[part].weights[key].read()
                for part, key in (n.split(":") for n in our_names(theirs))
            ]
            tensors[theirs] = np.concatenate(pieces)

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
        (draft := Path(scratch, "model")).mkdir()
        for file in source.iterdir():
            if file.suffix in (".json", ".model", ".txt") and ".index." not in file.name:
                shutil.copyfile(file, draft / file.name)
        config = read_json(draft / "config.json")
        config.pop("torch_dtype", None)
        write_json(draft / "config.json", config | {"dtype": "float32"})
        save_weights(draft / "model.safetensors", tensors, {"format": "pt"})
        if out.exists():
            out.rmdir()
        draft.rename(out)
    return out
