"""Reads the cache or a model whole to find damage. It downloads and prepares nothing."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import Timeout

from crossview.models.cache import damaged_feature_files
from crossview.models.hub import damaged_downloads, download_damage, read_receipt
from crossview.models.memos import is_damaged
from crossview.models.parts import Model
from crossview.models.runtime.graph_cache import is_graph_damaged, lock_of
from crossview.models.sources import damage_with_advice
from crossview.models.weights import hash_weights
from crossview.storage import cache_root


def cache_problems(repair: bool = False) -> list[str]:
    """Return a sentence for each damaged file of the cache, and of the models that were downloaded.

    With `repair`, those files are deleted, and are made or downloaded again at their next use.
    """
    receipts = {file: read_receipt(file) for file in _entries("downloads")}
    small_files = [file for file in _entries("hashes") if is_damaged(file)]
    small_files += [file for file, listed in receipts.items() if not listed]

    snapshots = {listed[0].parent for listed in receipts.values() if listed}
    downloads = []
    for folder in sorted(filter(os.path.isdir, snapshots)):
        downloads += damaged_downloads(folder, afresh=True)

    if repair:
        for file in [*small_files, *downloads]:
            file.unlink(missing_ok=True)
    cached = [*_damaged_graphs(repair), *small_files, *damaged_feature_files(repair)]
    if repair:
        return [
            f"{path} was damaged and has been deleted; its next use replaces it."
            for path in cached + downloads
        ]
    problems = [
        f"The cached {path} is damaged; delete it, and its next use makes it again."
        for path in cached
    ]
    return problems + [download_damage(file) for file in downloads]


def model_problems(model: Model) -> list[str]:
    """Read all of a model's weights again, and return a sentence for each damage that is found.

    Opening a model trusts a file that nothing has written to, which a failing disk deceives. What
    is found here is remembered, so the damaged model is not opened as the sound one afterwards.
    """
    problems = model_problems(model.base) if model.base else []
    if problems:  # the parts that share the base's tensors would only repeat it
        return problems
    if model.is_checkpoint and not os.path.isabs(model.name):
        snapshot = model.text.tokenizer_file.parent
        return [download_damage(file) for file in damaged_downloads(snapshot, afresh=True)]
    for name, part in model.parts.items():
        if model.base and part is model.base.parts.get(name):
            continue
        remembered = hash_weights(part.weights)
        if hash_weights(part.weights, afresh=True) != remembered:
            cause = f"The weights of the {name} part of {model.name} are damaged"
            problems.append(damage_with_advice(Path(model.name), cause))
    return problems


def _entries(kind: str) -> list[Path]:
    """List a folder of the cache, without its mark and without drafts."""
    return sorted((cache_root() / kind).glob("[!.]*"))


def _damaged_graphs(repair: bool) -> Iterator[Path]:
    for folder in filter(Path.is_dir, _entries("graphs")):
        if not is_graph_damaged(folder):
            continue
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(lock_of(folder).acquire(timeout=0))
            except Timeout:  # it is being prepared right now
                continue
            except OSError:  # a read-only cache can be checked, but not repaired
                if repair:
                    raise
            if is_graph_damaged(folder):  # a preparation may have ended since the first look
                if repair:
                    shutil.rmtree(folder)
                yield folder
