"""From a name that a user gives to a model on disk."""

import contextlib
import os
import re
from functools import partial
from pathlib import Path

from crossview.errors import CrossviewError, DownloadError
from crossview.models.checkpoints import read_checkpoint
from crossview.models.folders import read_folder
from crossview.models.hub import downloaded, sound_snapshot
from crossview.models.parts import Model
from crossview.models.weights import DamagedModelError, read_model_json
from crossview.storage import PathLike, absolute

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
DESCRIPTOR_MODEL = "microsoft/resnet-50"  # verifies that footage is the same
DEFAULT_SPEECH_MODEL = "openai/whisper-small"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?")


def speech_model() -> str:
    return os.environ.get("CROSSVIEW_SPEECH_MODEL") or DEFAULT_SPEECH_MODEL


def find_model(
    name: PathLike | None = None, download: bool = True, spare: Model | None = None
) -> Model:
    """Open a folder, or a hub name with an optional @revision. Only the first use of a name goes online.

    A damaged part of one of our folders is taken from `spare`, if that has the very same part.
    """
    name = DEFAULT_MODEL if name is None else name
    folder = absolute(name)
    if folder.is_dir():
        name = str(folder)
    elif isinstance(name, str) and _is_hub_name(name):
        folder = _hub_checkpoint(name, download)
        name = f"{name.partition('@')[0]}@{folder.name}"
    elif _is_copy_in_index(folder):
        raise CrossviewError(damage_with_advice(folder, f"The model {folder} is missing"))
    else:
        raise CrossviewError(
            f"There is no model folder {name}, nor is that a hub name such as {DEFAULT_MODEL}."
        )
    if (folder / "run.json").exists() and not (folder / "config.json").exists():
        raise CrossviewError(
            f"The training of {name} has not finished; run it again with --resume."
        )
    try:
        if "crossview_format" in read_model_json(folder / "config.json"):
            return read_folder(folder, partial(find_model, download=download), spare)
        return read_checkpoint(folder, name)
    except DamagedModelError as error:
        raise CrossviewError(damage_with_advice(folder, error.cause)) from None
    except FileNotFoundError as error:
        cause = f"{name} is not a whole model: {Path(error.filename).name} is missing"
        raise CrossviewError(damage_with_advice(folder, cause)) from None
    except (KeyError, ValueError, TypeError) as error:
        raise CrossviewError(
            f"{name} is not a model that crossview can read ({error!r})."
        ) from None


def find_folder(name: str) -> Path:
    """The files of a checkpoint that is not a model of ours, such as one to start training from."""
    if absolute(name).is_dir():
        return absolute(name)
    if not _HUB_NAME.fullmatch(name):
        raise CrossviewError(f"There is no folder {name}, nor is that a hub name.")
    return sound_snapshot(name)


def damage_with_advice(folder: Path, cause: str) -> str:
    """Finish a sentence about a damaged model folder with the way to mend it."""
    if _is_copy_in_index(folder):
        return (
            f"{cause}; run `crossview use` with the folder that the index copied this model from."
        )
    return f"{cause}; restore the model from where it came, or train it again."


def _is_copy_in_index(folder: Path) -> bool:
    return folder.parent.name == "models" and (folder.parent.parent / "index.json").exists()


def _hub_checkpoint(name: str, download: bool) -> Path:
    is_default = name.partition("@")[0] == DEFAULT_MODEL
    is_first_use = is_default and not downloaded(name, read_checkpoint)
    folder = sound_snapshot(name, read_checkpoint, download)
    if is_first_use:
        with contextlib.suppress(DownloadError):  # now, so that no search ever needs the network
            find_folder(DESCRIPTOR_MODEL)
    return folder


def _is_hub_name(name: str) -> bool:
    """models/mien beside a folder models/ is a typing error, and is not sent to the hub."""
    is_ours = name == DEFAULT_MODEL or "@" in name
    return _HUB_NAME.fullmatch(name) is not None and (is_ours or not Path(name).parent.exists())
