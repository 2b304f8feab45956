"""The approximate index. Shapes: N vectors, C cells, D width, K words of 64 bits.

Vectors are sorted into the cells of k-means. Each keeps one bit a dimension, after a random rotation, of how it
differs from its cell's centre (as in RaBitQ, arXiv 2405.12497). A least-squares decoder turns a query
into a weight for each bit. It drops what text has that pictures lack, which nearly halves the error.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from crossview.index.snapshot.neighbours import cell_centres, cells_for, nearest_cells
from crossview.index.snapshot.vector_file import StoredVectors

SCANNED_SHARE, MIN_SCANNED = 0.15, 50_000  # of the vectors, in the cells nearest to the query
SECOND_LOOKS = 10  # for each vector wanted
_BLOCK, _MIN_BITS = 16_384, 256
_SAMPLES_A_CELL, _MIN_SAMPLES = 50, 30_000


@dataclass(frozen=True)
class ApproximateIndex:
    rotation: np.ndarray  # (D, 64 K)
    decoder: np.ndarray  # (64 K, D)
    centres: np.ndarray  # (C, D)
    bounds: np.ndarray  # (C + 1,): the arrays below are sorted by cell
    signs: np.ndarray  # (K, N)
    lengths: np.ndarray  # (N,): what a sign stands for
    slots: np.ndarray  # (N,)

    @classmethod
    def fitted(cls, vectors: StoredVectors) -> Self:
        """Still empty."""
        random, (count, width) = np.random.default_rng(0), vectors.shape
        cells, bits = cells_for(count), max(64 * math.ceil(width / 64), _MIN_BITS)
        sample = vectors[random.permutation(count)[: max(_SAMPLES_A_CELL * cells, _MIN_SAMPLES)]]
        centres = cell_centres(sample[: _SAMPLES_A_CELL * cells], cells)
        rotation = np.linalg.qr(random.normal(size=(bits, bits)))[0][:width].astype(np.float32)
        _, residuals, is_positive, lengths = _coded(sample, centres, rotation)
        coded = np.where(is_positive, lengths[:, None], -lengths[:, None])
        gram = coded.T @ coded
        ridge = (1e-2 * gram.diagonal().mean() + 1e-9) * np.eye(bits)
        decoder = np.linalg.solve(gram + ridge, coded.T @ residuals).astype(np.float32)
        nothing = (
            np.zeros((bits // 64, 0), np.uint64),
            np.zeros(0, np.float32),
            np.zeros(0, np.int64),
        )
        return cls(rotation, decoder, centres, np.zeros(cells + 1, np.int64), *nothing)

    def extended(self, vectors: StoredVectors) -> Self:
        """With those of all slots that it lacks."""
        cells = [np.repeat(np.arange(len(self.centres)), np.diff(self.bounds))]
        signs, lengths = [self.signs], [self.lengths]
        for start in range(len(self.slots), len(vectors), _BLOCK):
            own_cells, _, is_positive, own_lengths = _coded(
                vectors[start : start + _BLOCK], self.centres, self.rotation
            )
            cells.append(own_cells)
            signs.append(_packed(is_positive).T)
            lengths.append(own_lengths)
        order = np.argsort(joined := np.concatenate(cells), kind="stable")
        slots = np.concatenate([self.slots, np.arange(len(self.slots), len(vectors))])
        bounds = np.searchsorted(joined[order], np.arange(len(self.centres) + 1))
        in_order = (
            np.concatenate(signs, axis=1).take(order, axis=1),
            np.concatenate(lengths)[order],
            slots[order],
        )
        return type(self)(self.rotation, self.decoder, self.centres, bounds, *in_order)

    def nearest(
        self, query: np.ndarray, owners: np.ndarray, allowed: np.ndarray, count: int
    ) -> np.ndarray:
        """The positions of about the best `count` vectors among those for which allowed[owners[position]] holds.

        Cells are opened until enough allowed vectors were seen, so a narrow filter opens them all.
        """
        weights, by_cell = (
            np.einsum("bd,d->b", self.decoder, query),
            np.einsum("cd,d->c", self.centres, query),
        )
        rough, fine = (
            _Weights(weights, 1, 1.2 * weights.std()),
            _Weights(weights, 4, np.abs(weights).max() / 15),
        )
        left = max(SCANNED_SHARE * len(self.slots), MIN_SCANNED, 2 * SECOND_LOOKS * count)
        found, estimates = [], []
        for cell in np.argsort(-by_cell).tolist():
            start, stop = self.bounds[cell : cell + 2].tolist()
            passing = allowed.take(owners[start:stop]).nonzero()[0]
            signs, lengths = self.signs[:, start:stop], self.lengths[start:stop]
            if 2 * len(passing) < stop - start:
                estimates.append(
                    by_cell[cell] + lengths[passing] * rough.dot(signs.take(passing, axis=1))
                )
            else:
                estimates.append((by_cell[cell] + lengths * rough.dot(signs))[passing])
            found.append(start + passing)
            if (left := left - len(passing)) <= 0:
                break
        best = np.concatenate(found)[largest(np.concatenate(estimates), SECOND_LOOKS * count)]
        cells = np.searchsorted(self.bounds, best, "right") - 1
        return best[
            largest(
                by_cell[cells] + self.lengths[best] * fine.dot(self.signs.take(best, axis=1)), count
            )
        ]


def _coded(
    vectors: np.ndarray, centres: np.ndarray, rotation: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Their cells (n,), residuals (n, D), bits (n, 64 K) and lengths (n,)."""
    cells = nearest_cells(vectors, centres, 1)[:, 0]
    rotated = (residuals := vectors - centres[cells]) @ rotation
    return cells, residuals, rotated > 0, np.abs(rotated).mean(axis=1)


def largest(scores: np.ndarray, count: int) -> np.ndarray:
    """Their positions, in no order."""
    return (
        np.arange(len(scores)) if len(scores) <= count else np.argpartition(scores, -count)[-count:]
    )


class _Weights:
    """A query rounded to a sign and a few bits of size, so that its product with signs is a count of bits."""

    def __init__(self, query: np.ndarray, bits: int, step: float) -> None:
        sizes = np.minimum(np.abs(query) / max(step, 1e-30) + 0.5, 2**bits - 1).astype(int)
        self._signs = _packed(query > 0)[:, None]  # (K, 1)
        self._planes = [_packed(sizes >> bit & 1)[:, None] for bit in range(bits)]
        self._total, self._step = (
            int(sizes.sum()),
            np.float32(query @ query / max(np.abs(query) @ sizes, 1e-30)),
        )

    def dot(self, signs: np.ndarray) -> np.ndarray:
        """(K, n) → (n,)"""
        differing, agreement = signs ^ self._signs, np.full(signs.shape[1], self._total, np.float32)
        for bit, plane in enumerate(self._planes):
            agreement -= np.bitwise_count(differing & plane).sum(axis=0, dtype=np.uint16) << bit + 1
        return agreement * self._step


def _packed(bits: np.ndarray) -> np.ndarray:
    """(…, 64 K) → (…, K)"""
    return np.packbits(bits, axis=-1).view(np.uint64)
