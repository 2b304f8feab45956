"""Finding the points on Earth that are near each other.

Points are in three dimensions, so the poles and the date line are no special cases. A distance is
that of the straight line, which over 150 km is 4 m less than that along the ground.

Shapes: N points, C centres, M pairs.
"""

import itertools
from typing import NamedTuple

import numpy as np

_EARTH_RADIUS_KM = 6371.0
_AXIS_KM = 16384.0  # more than the Earth's diameter and any radius


def points_at(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """Return positions (N,) in degrees as kilometres from the Earth's centre: (3, N)."""
    north = np.radians(latitudes, dtype=np.float32)
    east = np.radians(longitudes, dtype=np.float32)
    directions = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return _EARTH_RADIUS_KM * np.stack(directions)


class Pairs(NamedTuple):
    """Points, each with a centre that is near it. All three arrays are (M,)."""

    points: np.ndarray
    centres: np.ndarray
    distances_km: np.ndarray


class Grid:
    """Finds the centres within a fixed radius of many points at once.

    Space is divided into square columns, two radii wide, so what is near a point lies in four of
    them. The centres are sorted by column and then by height.
    """

    def __init__(self, centres: np.ndarray, numbers: np.ndarray, radius_km: float) -> None:
        """`centres` is (3, C), and `numbers` (C,) are what they are called in the pairs."""
        self._radius_km = radius_km
        keys = self._sort_keys(centres, 0, 0)
        order = np.argsort(keys)
        self._keys = keys[order]
        self._centres = np.ascontiguousarray(centres[:, order])
        self._numbers = numbers[order]

    def pairs(self, points: np.ndarray) -> Pairs:
        """Return each of the points (3, N) with every centre that is within the radius."""
        radius_km = self._radius_km
        shifts_km = itertools.product((-radius_km, radius_km), repeat=2)
        keys = np.concatenate([self._sort_keys(points, *shift) for shift in shifts_km])  # (4 N,)
        starts = self._keys.searchsorted(keys - radius_km)
        counts = self._keys.searchsorted(keys + radius_km) - starts

        point_numbers = np.tile(np.arange(points.shape[1]), 4).repeat(counts)
        first_pairs = np.cumsum(counts) - counts
        rows = np.arange(len(point_numbers)) + (starts - first_pairs).repeat(counts)
        squares = np.zeros(len(rows), np.float32)
        for point_axis, centre_axis in zip(points, self._centres):
            squares += np.square(point_axis[point_numbers] - centre_axis[rows])
        near = np.flatnonzero(squares <= radius_km**2)
        return Pairs(point_numbers[near], self._numbers[rows[near]], np.sqrt(squares[near]))

    def _sort_keys(self, points: np.ndarray, x_shift_km: float, y_shift_km: float) -> np.ndarray:
        x, y, height = points.astype(np.float64)
        width_km = 2 * self._radius_km
        column = np.floor((x + x_shift_km) / width_km) * _AXIS_KM
        column += np.floor((y + y_shift_km) / width_km)
        return column * _AXIS_KM + height
