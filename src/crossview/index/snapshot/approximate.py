"""The approximate index, by which a large library is searched without reading all its vectors.

Vectors are sorted into the *cells* of k-means. How a vector differs from its cell's centre is its
*residual*. After a random rotation, only the residual's signs are kept, one bit a dimension, with
one length for them all (as in RaBitQ, arXiv 2405.12497). A least-squares decoder turns a query into
a weight for each bit. It drops what text has that pictures lack, which nearly halves the error.

Shapes: N vectors, n of them at a time, C cells, D width, B bits, K = B / 64 words of 64 bits.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from crossview.index.snapshot.neighbours import cell_centres, cells_for, nearest_cells
from crossview.index.snapshot.vector_file import StoredVectors

# A search makes a rough estimate for the vectors in the cells nearest to the query, and a fine one
# for the best of those.
SCANNED_SHARE = 0.15  # of all vectors
MIN_SCANNED = 50_000  # vectors
SECOND_LOOKS = 10  # fine estimates for each vector that is wanted

_ROUGH_SIZE_BITS = 1
_ROUGH_STEP = 1.2  # standard deviations of the weights
_FINE_SIZE_BITS = 4

_WORD_BITS = 64
_MIN_BITS = 256
_SAMPLES_PER_CELL = 50  # to fit the centres
_MIN_SAMPLES = 30_000  # to fit the decoder
_RIDGE_SHARE = 1e-2  # of the mean of the Gram matrix's diagonal
_MIN_RIDGE = 1e-9
_VECTORS_PER_BLOCK = 16_384
_TINY = 1e-30  # stands in for a divisor of zero


@dataclass(frozen=True)
class ApproximateIndex:
    """The signs of all stored vectors. A snapshot saves these fields under their names.

    The last three arrays are sorted by cell, and a *position* is an index into them. Cell c has
    the positions from bounds[c] up to bounds[c + 1].
    """

    rotation: np.ndarray  # (D, B)
    decoder: np.ndarray  # (B, D)
    centres: np.ndarray  # (C, D)
    bounds: np.ndarray  # (C + 1,)
    signs: np.ndarray  # (K, N)
    lengths: np.ndarray  # (N,): the size that each of a vector's signs stands for
    slots: np.ndarray  # (N,): where the whole vector is in the file of vectors

    @classmethod
    def fitted(cls, vectors: StoredVectors) -> Self:
        """Return an index that is fitted to these vectors, but is empty until `extended`."""
        vector_count, width = vectors.shape
        cell_count = cells_for(vector_count)
        word_count = math.ceil(max(width, _MIN_BITS) / _WORD_BITS)
        random = np.random.default_rng(0)

        centre_sample_size = _SAMPLES_PER_CELL * cell_count
        sample_size = max(centre_sample_size, _MIN_SAMPLES)
        sample = vectors[random.permutation(vector_count)[:sample_size]]
        centres = cell_centres(sample[:centre_sample_size], cell_count)
        rotation = _random_rotation(random, width, word_count * _WORD_BITS)
        return cls(
            rotation=rotation,
            decoder=_fit_decoder(_quantise(sample, centres, rotation)),
            centres=centres,
            bounds=np.zeros(cell_count + 1, np.int64),
            signs=np.zeros((word_count, 0), np.uint64),
            lengths=np.zeros(0, np.float32),
            slots=np.zeros(0, np.int64),
        )

    def extended(self, vectors: StoredVectors) -> Self:
        """Return an index that also has the vectors which were stored since this one was made."""
        cell_count = len(self.centres)
        first_new_slot = len(self.slots)
        cell_blocks = [np.repeat(np.arange(cell_count), np.diff(self.bounds))]
        sign_blocks = [self.signs]
        length_blocks = [self.lengths]
        for start in range(first_new_slot, len(vectors), _VECTORS_PER_BLOCK):
            stop = start + _VECTORS_PER_BLOCK
            block = _quantise(vectors[start:stop], self.centres, self.rotation)
            cell_blocks.append(block.cells)
            sign_blocks.append(_packed(block.is_positive).T)
            length_blocks.append(block.lengths)

        cells = np.concatenate(cell_blocks)  # (N,)
        slots = np.concatenate([self.slots, np.arange(first_new_slot, len(vectors))])  # (N,)
        by_cell = np.argsort(cells, kind="stable")
        return replace(
            self,
            bounds=np.searchsorted(cells[by_cell], np.arange(cell_count + 1)),
            signs=np.concatenate(sign_blocks, axis=1).take(by_cell, axis=1),
            lengths=np.concatenate(length_blocks)[by_cell],
            slots=slots[by_cell],
        )

    def nearest(
        self, query: np.ndarray, owners: np.ndarray, allowed: np.ndarray, count: int
    ) -> np.ndarray:
        """Return the positions of about the best `count` vectors for a query (D,), in no order.

        `owners` (N,) gives each position's item, and `allowed` tells for each item whether it may
        be found. Cells are opened until enough allowed vectors were seen, so a narrow filter opens
        them all.
        """
        weights = np.einsum("bd,d->b", self.decoder, query)  # (B,)
        cell_scores = np.einsum("cd,d->c", self.centres, query)  # (C,)
        rough_weights = _RoundedWeights.rough(weights)
        shortlist_size = SECOND_LOOKS * count

        left_to_scan = max(SCANNED_SHARE * len(self.slots), MIN_SCANNED, 2 * shortlist_size)
        scanned = []
        rough_scores = []
        for cell in np.argsort(-cell_scores).tolist():
            positions, residual_scores = self._scan_cell(cell, rough_weights, owners, allowed)
            scanned.append(positions)
            rough_scores.append(cell_scores[cell] + residual_scores)
            left_to_scan -= len(positions)
            if left_to_scan <= 0:
                break

        best_scanned = largest(np.concatenate(rough_scores), shortlist_size)
        shortlist = np.concatenate(scanned)[best_scanned]
        fine_scores = self._fine_scores(shortlist, weights, cell_scores)
        return shortlist[largest(fine_scores, count)]

    def _scan_cell(
        self, cell: int, weights: "_RoundedWeights", owners: np.ndarray, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions (n,) of a cell's allowed vectors, and their residuals' scores."""
        start, stop = self.bounds[cell : cell + 2].tolist()
        is_allowed = allowed.take(owners[start:stop])
        (passing,) = is_allowed.nonzero()
        signs = self.signs[:, start:stop]
        lengths = self.lengths[start:stop]
        # Picking out the signs copies them, which pays only if most are left out.
        if 2 * len(passing) < stop - start:
            scores = lengths[passing] * weights.dot(signs.take(passing, axis=1))
        else:
            all_scores = lengths * weights.dot(signs)
            scores = all_scores[passing]
        return start + passing, scores

    def _fine_scores(
        self, positions: np.ndarray, weights: np.ndarray, cell_scores: np.ndarray
    ) -> np.ndarray:
        """Estimate the query's product with the vectors at these positions: (n,)."""
        cells = np.searchsorted(self.bounds, positions, "right") - 1
        signs = self.signs.take(positions, axis=1)  # (K, n)
        residual_scores = self.lengths[positions] * _RoundedWeights.fine(weights).dot(signs)
        return cell_scores[cells] + residual_scores


def largest(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the `count` largest scores, in no order."""
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.argpartition(scores, -count)[-count:]


class _QuantisedVectors(NamedTuple):
    """What the index keeps of some vectors, and the residuals that this stands for."""

    cells: np.ndarray  # (n,)
    residuals: np.ndarray  # (n, D)
    is_positive: np.ndarray  # (n, B)
    lengths: np.ndarray  # (n,)


def _quantise(vectors: np.ndarray, centres: np.ndarray, rotation: np.ndarray) -> _QuantisedVectors:
    cells = nearest_cells(vectors, centres, 1)[:, 0]
    residuals = vectors - centres[cells]
    rotated = residuals @ rotation  # (n, B)
    return _QuantisedVectors(cells, residuals, rotated > 0, np.abs(rotated).mean(axis=1))


def _random_rotation(random: np.random.Generator, width: int, bit_count: int) -> np.ndarray:
    """Return the first rows of a random orthogonal matrix: (D, B)."""
    orthogonal, _ = np.linalg.qr(random.normal(size=(bit_count, bit_count)))
    return orthogonal[:width].astype(np.float32)


def _fit_decoder(sample: _QuantisedVectors) -> np.ndarray:
    """Return the matrix (B, D) that best turns signs back into residuals, by ridge regression."""
    lengths = sample.lengths[:, None]  # (n, 1)
    scaled_signs = np.where(sample.is_positive, lengths, -lengths)  # (n, B)
    gram = scaled_signs.T @ scaled_signs  # (B, B)
    penalty = _RIDGE_SHARE * gram.diagonal().mean() + _MIN_RIDGE
    ridge = penalty * np.eye(len(gram))
    decoder = np.linalg.solve(gram + ridge, scaled_signs.T @ sample.residuals)
    return decoder.astype(np.float32)


class _RoundedWeights:
    """A query's weights (B,), each rounded to a sign and a size of a few bits.

    Their product with a vector's signs then takes only counting bits. A size is a whole number of
    steps, and bit b of all the sizes together is *plane* b.
    """

    def __init__(self, weights: np.ndarray, size_bits: int, step: float) -> None:
        steps = np.abs(weights) / max(step, _TINY)
        max_size = 2**size_bits - 1
        sizes = np.minimum(steps + 0.5, max_size).astype(int)  # (B,)

        self._signs = _packed(weights > 0)[:, None]  # (K, 1)
        self._planes = [_packed((sizes >> bit) & 1)[:, None] for bit in range(size_bits)]
        self._total_size = int(sizes.sum())
        # With this scale, the rounded weights have the same product with the true ones as those
        # have with themselves.
        unscaled_product = max(np.abs(weights) @ sizes, _TINY)
        self._scale = np.float32(weights @ weights / unscaled_product)

    @classmethod
    def rough(cls, weights: np.ndarray) -> Self:
        """Keep the signs of the larger weights, and drop the others."""
        return cls(weights, _ROUGH_SIZE_BITS, _ROUGH_STEP * weights.std())

    @classmethod
    def fine(cls, weights: np.ndarray) -> Self:
        """Round so that the largest weight gets the largest size."""
        max_size = 2**_FINE_SIZE_BITS - 1
        return cls(weights, _FINE_SIZE_BITS, np.abs(weights).max() / max_size)

    def dot(self, signs: np.ndarray) -> np.ndarray:
        """Return the weights' product with each vector's signs: (K, n) → (n,)."""
        differing = signs ^ self._signs  # (K, n)
        # Begin as if all signs agreed. Each one that differs takes its size off twice.
        agreement = np.full(signs.shape[1], self._total_size, np.float32)
        for bit, plane in enumerate(self._planes):
            differing_counts = np.bitwise_count(differing & plane).sum(axis=0, dtype=np.uint16)
            agreement -= differing_counts << (bit + 1)
        return agreement * self._scale


def _packed(bits: np.ndarray) -> np.ndarray:
    """Pack bits into words: (…, B) → (…, K)."""
    return np.packbits(bits, axis=-1).view(np.uint64)
