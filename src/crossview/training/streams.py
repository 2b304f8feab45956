"""Where batches come from. A batch depends on the seed and its number alone, which makes resuming exact."""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from crossview.errors import CrossviewError, UnreadableError
from crossview.nn import Tokens
from crossview.progress import say

Example = TypeVar("Example")
Load = Callable[
    [Example, np.random.Generator], Mapping[str, Any]
]  # an example → its arrays, or raises UnreadableError


@dataclass(frozen=True)
class Draw:
    """Which batches a process wants."""

    seed: int
    batch_size: int  # over all processes
    first: int = 0
    process: int = 0
    processes: int = 1

    @property
    def own_size(self) -> int:
        return self.batch_size // self.processes


class Stream(Protocol):
    name: str

    def __len__(self) -> int:
        """Examples in an epoch."""

    def batches(self, draw: Draw) -> Iterator[dict[str, Tensor]]:
        """This process's share of each batch, without end."""


@dataclass
class Examples(Generic[Example]):
    """A list, shuffled anew for each epoch. An epoch's last, partial batch is dropped, never padded."""

    name: str
    examples: Sequence[Example]
    load: Load[Example]
    in_threads: bool = False  # worth it when loading decodes or resizes large pictures

    def __len__(self) -> int:
        return len(self.examples)

    def batches(self, draw: Draw) -> Iterator[dict[str, Tensor]]:
        per_epoch = len(self) // draw.batch_size
        order = np.empty(0, int)
        for number in itertools.count(draw.first):
            epoch, place = divmod(number, per_epoch)
            if place == 0 or number == draw.first:
                order = np.random.default_rng([draw.seed, epoch]).permutation(len(self))
            start = place * draw.batch_size + draw.process * draw.own_size
            chosen = [self.examples[row] for row in order[start : start + draw.own_size]]
            yield _collate(chosen, self.load, draw, number, self.in_threads)


@dataclass
class Streamed(Generic[Example]):
    """Files that are read from start to end, such as WebDataset shards, through a shuffling buffer."""

    name: str
    files: Sequence[Any]
    read: Callable[[Any], Iterator[Example]]
    load: Load[Example]
    estimated_length: int
    buffer_size: int = 2000

    def __len__(self) -> int:
        return self.estimated_length

    def batches(self, draw: Draw) -> Iterator[dict[str, Tensor]]:
        # Resuming reads past what was used, without decoding it.
        examples = itertools.islice(self._endless(draw), draw.first * draw.own_size, None)
        for number in itertools.count(draw.first):
            yield _collate(
                list(itertools.islice(examples, draw.own_size)), self.load, draw, number, True
            )

    def _endless(self, draw: Draw) -> Iterator[Example]:
        for epoch in itertools.count():
            files = [
                self.files[row]
                for row in np.random.default_rng([draw.seed, epoch]).permutation(len(self.files))
            ]
            share = slice(draw.process, None, draw.processes)
            if len(files) >= draw.processes:
                examples: Iterator[Example] = itertools.chain.from_iterable(
                    map(self.read, files[share])
                )
            else:
                examples = itertools.chain.from_iterable(map(self.read, files))
                examples = itertools.islice(examples, share.start, None, share.step)
            random = np.random.default_rng([draw.seed, epoch, draw.process])
            buffer = list(itertools.islice(examples, self.buffer_size))
            for example in examples:
                place = random.integers(len(buffer))
                yield buffer[place]
                buffer[place] = example
            yield from (buffer[place] for place in random.permutation(len(buffer)))


def identities(shows: object, says: object) -> dict[str, int]:
    """Numbers for an example's two sides, the same in every process. By them a loss finds its relatives in a batch."""
    return {
        side: int.from_bytes(hashlib.blake2b(ascii(value).encode(), digest_size=7).digest())
        for side, value in [("shows", shows), ("says", says)]
    }


def sequences(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Each array with a mask, by which `tokens_of` tells it from the padding of its batch."""
    return {
        **arrays,
        **{f"{name}_valid": np.ones(len(array), bool) for name, array in arrays.items()},
    }


def tokens_of(batch: Mapping[str, Tensor], name: str) -> Tokens:
    return Tokens(batch[name], batch[f"{name}_valid"])


def _collate(
    examples: list[Example], load: Load[Example], draw: Draw, number: int, in_threads: bool
) -> dict[str, Tensor]:
    # A generator for each place in the whole batch, so that it is the same however it is shared out.
    places = range(draw.process * draw.own_size, (draw.process + 1) * draw.own_size)
    generators = [np.random.default_rng([draw.seed, number, place]) for place in places]

    def attempt(example: Example, random: np.random.Generator) -> Mapping[str, Any] | None:
        try:
            return load(example, random)
        except UnreadableError as error:
            say(str(error))
            return None

    with ThreadPoolExecutor() as pool:
        loaded = list(
            pool.map(attempt, examples, generators)
            if in_threads
            else map(attempt, examples, generators)
        )
    stand_in = next(filter(None, loaded), None)  # a batch keeps its size, so processes stay in step
    if stand_in is None:
        raise CrossviewError("None of the pictures of a whole batch can be read.")
    return {
        key: torch.from_numpy(_stacked([(row or stand_in)[key] for row in loaded]))
        for key in stand_in
    }


def _stacked(arrays: list[Any]) -> np.ndarray:
    """Arrays of unequal shape are padded with zeros."""
    shapes = {np.shape(array) for array in arrays}
    if len(shapes) == 1:
        return np.stack(arrays)
    stacked = np.zeros((len(arrays), *np.max(list(shapes), axis=0)), arrays[0].dtype)
    for row, array in zip(stacked, arrays):
        row[tuple(map(slice, array.shape))] = array
    return stacked
