"""From a name that a user gives to a model on disk."""

import contextlib
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from crossview.errors import CrossviewError, DownloadError, explained
from crossview.models.checkpoints import TOKENIZER_FILES, checkpoint_tensors, read_checkpoint
from crossview.models.folders import read_folder
from crossview.models.parts import Model
from crossview.progress import Bar, say
from crossview.storage import PathLike, absolute, cache_folder, digest, read_derived, read_json, write_json

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
DESCRIPTOR_MODEL = "microsoft/resnet-50"  # verifies that footage is the same
DEFAULT_SPEECH_MODEL = "openai/whisper-small"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?")
_HUB_FILES = ["*config.json", "model*.safetensors", "*token*.json", *TOKENIZER_FILES]
_NO_CONNECTION = "the hub cannot be reached, or the connection broke; run this again"

Check = Callable[[Path, str], object]  # raises if the files of a folder are not a whole model


def speech_model() -> str:
    return os.environ.get("CROSSVIEW_SPEECH_MODEL") or DEFAULT_SPEECH_MODEL


def find_model(name: PathLike | None = None, download: bool = True) -> Model:
    """Open a folder, or a hub name with an optional @revision. Only the first use of a name goes online."""
    name = DEFAULT_MODEL if name is None else name
    folder = absolute(name)
    if folder.is_dir():
        name = str(folder)
    elif isinstance(name, str) and _is_hub_name(name):
        if not (found := downloaded(name, read_checkpoint)) and not download:
            raise DownloadError(f"{name} has not been downloaded.")
        folder = found or _download(name, read_checkpoint)
        if not found and name.partition("@")[0] == DEFAULT_MODEL:
            with contextlib.suppress(DownloadError):  # now, so that no search ever needs the network
                find_folder(DESCRIPTOR_MODEL)
        name = f"{name.partition('@')[0]}@{folder.name}"
    else:
        raise CrossviewError(f"There is no model folder {name}, nor is that a hub name such as {DEFAULT_MODEL}.")
    if (folder / "run.json").exists() and not (folder / "config.json").exists():
        raise CrossviewError(f"The training of {name} has not finished; run it again with --resume.")
    try:
        is_ours = "crossview_format" in read_json(folder / "config.json")
        return read_folder(folder, partial(find_model, download=download)) if is_ours else read_checkpoint(folder, name)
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
    return downloaded(name) or _download(name, _has_tensors)


def _is_hub_name(name: str) -> bool:
    """models/mien beside a folder models/ is a typing error, and is not sent to the hub."""
    is_ours = name == DEFAULT_MODEL or "@" in name
    return _HUB_NAME.fullmatch(name) is not None and (is_ours or not Path(name).parent.exists())


def _has_tensors(folder: Path, name: str) -> object:
    return checkpoint_tensors(folder)


def downloaded(name: str, check: Check = _has_tensors) -> Path | None:
    """The hub's files for a name, if they are all here. A receipt says so, and spares the client's import."""
    files = [Path(file) for file in read_derived(cache_folder("downloads") / digest(name)) or []]
    if files and all(file.exists() for file in files):
        return files[0].parent
    with contextlib.suppress(OSError, KeyError, ValueError, CrossviewError):  # absent, or cut short
        return _checked(_fetch(name, offline=True), name, check)
    return None


def _checked(folder: Path, name: str, check: Check) -> Path:
    check(folder, name)
    files = [str(file) for file in folder.iterdir() if file.is_file()]
    for alias in (name, f"{name.partition('@')[0]}@{folder.name}"):
        write_json(cache_folder("downloads") / digest(alias), files)
    return folder


class _DownloadBar(Bar):
    """The hub's client opens three bars. Only one has a total that holds: that of the bytes written."""

    opened: ClassVar[list[Bar]] = []  # it does not close them

    def __init__(self, iterable: Any = None, desc: str = "", **options: Any) -> None:
        is_extra = desc.startswith(("Fetching", "Downloading bytes"))
        options = {key: value for key, value in options.items() if key not in ("name", "bar_format", "disable")}
        super().__init__(iterable, "Downloading", disable=is_extra, delay=0, **options)
        self.opened.append(self)

    def set_description(self, *_: Any, **__: Any) -> None:
        pass

    set_postfix_str = set_description


def _download(name: str, check: Check) -> Path:
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    say(f"Downloading {name.partition('@')[0]}, once.")
    try:
        folder = _fetch(name, offline=False)
    except Exception as error:  # the client passes on the errors of its transports too
        if isinstance(error, HfHubHTTPError) and not isinstance(error, LocalEntryNotFoundError):
            cause = "the hub has no such model, or refuses it"
        elif isinstance(error, OSError) and error.strerror:
            cause = explained(error)
        else:
            cause = _NO_CONNECTION
        raise DownloadError(f"Cannot download {name}: {cause}.") from None
    try:
        return _checked(folder, name, check)
    except FileNotFoundError:  # with no connection, the client hands back whatever part it has
        raise DownloadError(f"Cannot download {name}: {_NO_CONNECTION}.") from None


def _fetch(name: str, offline: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import logging

    logging.set_verbosity_error()
    repository, _, revision = name.partition("@")
    options: dict[str, Any] = {"allow_patterns": _HUB_FILES, "local_files_only": offline, "tqdm_class": _DownloadBar}
    try:
        return Path(snapshot_download(repository, revision=revision or None, **options))
    finally:
        while _DownloadBar.opened:
            _DownloadBar.opened.pop().close()
