"""The whitening of a library's vectors, by which one dog is told from another.

Most of a picture's vector says what kind of picture it is, and all dogs agree on that. Whitening
scales down the directions in which the library varies most, so that the details count as much.

Shapes: N sampled frames, D width.
"""

import numpy as np

# Directions with less variance than the ridge are hardly scaled. A few pictures say little about a
# covariance, so the ridge of a small library is large, and next to nothing is whitened.
LEAST_RIDGE = 0.0003
RIDGE_OF_ONE_FILE = 1.0  # it is divided by the number of files


def whitening_of(sample: np.ndarray, file_count: int) -> np.ndarray:
    """Return the matrix (D, D) that whitens centred rows, from a sample (N, D) of the frames."""
    sample_count, width = sample.shape
    covariance = np.zeros((width, width))
    if sample_count:
        centred = sample - sample.mean(axis=0)
        covariance += centred.T @ centred / sample_count
    ridge = LEAST_RIDGE + RIDGE_OF_ONE_FILE / max(file_count, 1)
    factor = np.linalg.cholesky(covariance + ridge * np.eye(width))
    return np.linalg.inv(factor.astype(np.float32)).T
