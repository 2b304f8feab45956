"""What `crossview doctor` reports. A diagnosis downloads nothing and prepares nothing."""

import contextlib
import os
import platform
import shutil
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from crossview.errors import CrossviewError, DownloadError
from crossview.index.maintenance.health import problems_of
from crossview.index.maintenance.status import Status, read_status
from crossview.index.marks.marks import Marks
from crossview.index.store.store import IndexSettings, Store
from crossview.media.converted import conversion_problems
from crossview.models.encoder import Encoder
from crossview.models.health import cache_problems, model_problems
from crossview.models.runtime.openvino_runtime import cpu_description
from crossview.models.sources import (
    DEFAULT_MODEL,
    DESCRIPTOR_MODEL,
    downloaded,
    find_model,
    speech_model,
)
from crossview.storage import PathLike, cache_root, index_location

_EXTRAS = {"train": "accelerate", "cluster": "ray"}


@dataclass(frozen=True)
class Usage:
    name: str
    path: Path | None  # None for a model that is not downloaded
    bytes: int


@dataclass(frozen=True)
class Diagnosis:
    version: str
    system: str
    cpu: str
    extras: list[str]
    model: str
    runtimes: dict[str, str]  # by tower, with the precision
    downloads: list[Usage]
    caches: list[Usage]
    index: Status
    index_bytes: int
    free_bytes: int
    problems: list[str]


def diagnose(index: PathLike | None = None) -> Diagnosis:
    store = Store(index_location(index))
    problems, settings, status = problems_of(store), None, Status(store.folder)
    with contextlib.suppress(CrossviewError):  # it is among the problems
        settings = store.settings()
        status = read_status(store)
    problems += Marks(store.folder).problems()
    problems += cache_problems()
    problems += conversion_problems()
    name, runtimes, bases = (
        store.model_location(settings.model) if settings else DEFAULT_MODEL,
        {},
        [],
    )
    try:
        encoder = _encoder(name, settings)
        problems += model_problems(encoder.model)
        runtimes = encoder.runtime_names()
        bases = [encoder.model.base.name] if encoder.model.base else []
    except DownloadError:
        runtimes = dict.fromkeys(["image", "text"], "the model is downloaded at its first use")
    except CrossviewError as error:
        problems.append(str(error))
    hub_names = [
        each for each in [name, *bases, DESCRIPTOR_MODEL, speech_model()] if not os.path.isabs(each)
    ]
    return Diagnosis(
        version("crossview"),
        f"Python {platform.python_version()} on {platform.platform()}",
        cpu_description(),
        [extra for extra, module in _EXTRAS.items() if find_spec(module)],
        settings.model_name if settings else name,
        runtimes,
        [_usage(each, downloaded(each)) for each in hub_names],
        [_usage(folder.name, folder) for folder in sorted(cache_root().glob("*/"))],
        status,
        _usage("index", store.folder).bytes,
        shutil.disk_usage(next(filter(Path.exists, [store.folder, *store.folder.parents]))).free,
        list(dict.fromkeys(problems)),
    )


def repair_cache() -> list[str]:
    """Delete the damaged files of the cache, which are made again when next needed, and name them."""
    return cache_problems(repair=True) + conversion_problems(repair=True)


def _encoder(name: str, settings: IndexSettings | None) -> Encoder:
    encoder = Encoder(find_model(name, download=False), fast=bool(settings and settings.fast))
    if settings and encoder.fingerprint != settings.fingerprint:
        raise CrossviewError(
            f"{name} has changed since the index was made; crossview use encodes with it again."
        )
    return encoder


def _usage(name: str, folder: Path | None) -> Usage:
    total = 0
    for parent, _, files in os.walk(folder) if folder else []:
        for file in files:
            with contextlib.suppress(OSError):  # a writer may be tidying up
                total += os.path.getsize(os.path.join(parent, file))
    return Usage(name, folder, total)
