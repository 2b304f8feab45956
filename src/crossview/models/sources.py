"""From a name that a user gives to a model on disk."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crossview.errors import CrossviewError, DownloadError
from crossview.models.checkpoints import TOKENIZER_FILES, checkpoint_tensors, read_checkpoint
from crossview.models.folders import read_folder
from crossview.models.parts import Model
from crossview.progress import Bar, say
from crossview.storage import PathLike, absolute, cache_folder, digest, read_json, write_json

DEFAULT_MODEL = "google/siglip2-base-patch16-224"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?")
_HUB_FILES = ["*config.json", "model*.safetensors", "*token*.json", *TOKENIZER_FILES]


def find_model(name: PathLike | None = None) -> Model:
    """Open a folder, or a hub name with an optional @revision. Only the first use of a name goes online."""
    name = DEFAULT_MODEL if name is None else name
    folder = absolute(name)
    if folder.is_dir():
        name = str(folder)
    elif isinstance(name, str) and _is_hub_name(name):
        folder = _snapshot(name, read_checkpoint)
        name = f"{name.partition('@')[0]}@{folder.name}"
    else:
        raise CrossviewError(f"There is no model folder {name}, nor is that a hub name such as {DEFAULT_MODEL}.")
    if (folder / "run.json").exists() and not (folder / "config.json").exists():
        raise CrossviewError(f"The training of {name} has not finished; run it again with --resume.")
    try:
        is_ours = "crossview_format" in read_json(folder / "config.json")
        return read_folder(folder, find_model) if is_ours else read_checkpoint(folder, name)
    except FileNotFoundError as error:
        raise CrossviewError(f"{name} is not a whole model: {Path(error.filename).name} is missing.") from None
    except (KeyError, ValueError, TypeError) as error:
        raise CrossviewError(f"{name} is not a model that crossview can read ({error!r}).") from None


def find_folder(name: str) -> Path:
    """The files of a checkpoint that is not a model of ours, such as one to start training from."""
    if absolute(name).is_dir():
        return absolute(name)
    if not _HUB_NAME.fullmatch(name):
        raise CrossviewError(f"There is no folder {name}, nor is that a hub name.")
    return _snapshot(name, lambda folder, _: checkpoint_tensors(folder))


def _is_hub_name(name: str) -> bool:
    """models/mien beside a folder models/ is a typing error, and is not sent to the hub."""
    is_ours = name == DEFAULT_MODEL or "@" in name
    return _HUB_NAME.fullmatch(name) is not None and (is_ours or not Path(name).parent.exists())


def _snapshot(name: str, check: Callable[[Path, str], object]) -> Path:
    """The hub's files for a name. A receipt marks a finished download, and spares the client's import."""
    receipts = cache_folder("downloads")
    if (receipts / digest(name)).exists():
        files = [Path(file) for file in read_json(receipts / digest(name))]
        if all(file.exists() for file in files):
            return files[0].parent
    folder = _download(name, check)
    if files := [file for file in folder.iterdir() if file.is_file()]:
        for alias in (name, f"{name.partition('@')[0]}@{folder.name}"):
            write_json(receipts / digest(alias), [str(file) for file in files])
    return folder


class _DownloadBar(Bar):
    """The hub's client opens three bars. Only one has a total that holds: that of the bytes written."""

    def __init__(self, *args: Any, desc: str = "", **options: Any) -> None:
        is_extra = desc.startswith(("Fetching", "Downloading bytes"))
        options = {key: value for key, value in options.items() if key not in ("name", "bar_format", "disable")}
        super().__init__(*args, desc="Downloading", disable=is_extra, **options)

    def set_description(self, *_: Any, **__: Any) -> None:
        pass

    set_postfix_str = set_description


def _download(name: str, check: Callable[[Path, str], object]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
    from huggingface_hub.utils import logging

    logging.set_verbosity_error()
    repository, _, revision = name.partition("@")

    def fetch(offline: bool) -> Path:
        return Path(
            snapshot_download(
                repository,
                revision=revision or None,
                allow_patterns=_HUB_FILES,
                local_files_only=offline,
                tqdm_class=_DownloadBar,
            )
        )

    try:
        folder = fetch(offline=True)
        check(folder, name)
        return folder
    except (OSError, KeyError, CrossviewError):  # absent, or a download that was cut short
        say(f"Downloading {repository}, once.")
    try:
        folder = fetch(offline=False)
    except Exception as error:  # the client passes on the errors of its transports too
        if isinstance(error, HfHubHTTPError) and not isinstance(error, LocalEntryNotFoundError):
            cause = "the hub has no such model, or refuses it"
        elif isinstance(error, OSError) and error.strerror:
            cause = error.strerror.lower()
        else:
            cause = "the hub cannot be reached"
        raise DownloadError(f"Cannot download {name}: {cause}.") from None
    # With no connection, the client hands back whatever part of the snapshot it has.
    check(folder, name)
    return folder
