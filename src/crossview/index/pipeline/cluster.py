"""Hashing, decoding and encoding on a Ray cluster. The files have to be at the same paths on every node."""

import functools
import logging
import math
import pickle
import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from crossview.configs import FinalTokens
from crossview.errors import CrossviewError, UnreadableError, UsageError, require_extra
from crossview.index.pipeline.encoding import Pipeline
from crossview.index.pipeline.frames import Finished, Frame, Source
from crossview.media.files import sampled_id
from crossview.models.encoder import Encoder, batches, load_model

_FILES_A_TASK, _FILES_A_GPU_TASK, _FILES_A_HASHING_TASK = 16, 512, 256


class Cluster:
    """A task whose worker dies is run again, and its results come only once."""

    def __init__(self, address: str) -> None:
        require_extra("cluster", "--ray")
        import ray.data

        self._ray, self._address = ray, address
        self._is_ours = not ray.is_initialized()

    def __enter__(self) -> Self:
        if self._is_ours:
            self._connect()
        context = self._ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_ours:
            self._ray.shutdown()

    def sampler(self, paths: Sequence[Path]) -> Callable[[Path], str]:
        """Sample these files on the cluster, and return a function that acts as `sampled_id`."""
        outcomes = dict(self._map(_sampled_ids, paths, _FILES_A_HASHING_TASK))

        def sample(path: Path) -> str:
            if path not in outcomes:  # its record was to be trusted, but a file has moved since
                return sampled_id(path)
            if isinstance(outcomes[path], UnreadableError):
                raise outcomes[path]
            return outcomes[path]

        return sample

    def encode(
        self, encoder: Encoder, sources: Sequence[Source], tokens: FinalTokens | None
    ) -> Iterator[Frame | Finished]:
        """Do on the cluster what `Pipeline.run` does here."""
        model = (encoder.model.name, encoder.runtime_choice, encoder.fast, encoder.fingerprint)
        work = functools.partial(_encoded, model, tokens)
        resources = self._ray.cluster_resources()
        gpus = resources.get("GPU")
        if not gpus:
            return self._map(work, sources, _FILES_A_TASK)
        cores = max(1, resources["CPU"] // gpus // 2)
        # Without max_calls, Ray would load the model anew for each task.
        return self._map(work, sources, _FILES_A_GPU_TASK, num_gpus=1, num_cpus=cores, max_calls=0)

    def _map(
        self, work: Callable[[Any], Iterable[Any]], items: Sequence[Any], most: int, **needs: Any
    ) -> Iterator[Any]:
        """Our objects travel as pickles, between processes that already run each other's code."""
        if not items:
            return
        size = min(most, math.ceil(len(items) / self._ray.cluster_resources().get("CPU", 1) / 4))
        tasks = [{"items": pickle.dumps(batch)} for batch in batches(items, size)]

        def run(task: dict[str, bytes]) -> dict[str, bytes]:
            try:
                return {"results": pickle.dumps(list(work(pickle.loads(task["items"]))))}
            except CrossviewError as error:
                return {"results": pickle.dumps(str(error))}

        dataset = self._ray.data.from_items(tasks, override_num_blocks=len(tasks)).map(run, **needs)
        try:
            for row in dataset.iter_rows():
                if isinstance(results := pickle.loads(row["results"]), str):
                    raise CrossviewError(f"On a node of the cluster: {results}")
                yield from results
        except self._ray.exceptions.RayError as error:
            raise CrossviewError(
                f"The cluster failed: {str(error).strip().splitlines()[-1]}"
            ) from None

    def _connect(self) -> None:
        host, _, port = self._address.rpartition(":")
        if self._address != "auto" and not (
            host and port.isdecimal() and int(port) < 2**16 and "/" not in host
        ):
            raise UsageError(
                f"--ray takes the head node's HOST:PORT, or auto, and not {self._address!r}."
            )
        try:
            if self._address != "auto":  # Ray itself would keep trying for minutes
                socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
            self._ray.init(self._address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError) as error:
            raise CrossviewError(
                f"Cannot join a Ray cluster at {self._address}: {str(error).splitlines()[0]}."
            ) from None


def _sampled_ids(paths: Sequence[Path]) -> Iterator[tuple[Path, str | UnreadableError]]:
    for path in paths:
        try:
            yield path, sampled_id(path)
        except UnreadableError as error:
            yield path, UnreadableError(path, f"{error.cause}, on a node of the cluster")


def _encoded(
    model: tuple[str, str, bool, str], tokens: FinalTokens | None, sources: Sequence[Source]
) -> Iterator[Frame | Finished]:
    return Pipeline(_encoder(*model), tokens=tokens).run(sources)


@functools.lru_cache(1)
def _encoder(name: str, runtime: str, fast: bool, fingerprint: str) -> Encoder:
    encoder = load_model(name, runtime, fast=fast)
    if encoder.fingerprint != fingerprint:
        raise CrossviewError(f"{name} is another model there, or crossview another version.")
    return encoder
