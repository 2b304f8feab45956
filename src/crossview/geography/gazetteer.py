"""The packaged list of places, and which of them a position is at.

A *place* is a country, a region, an island or a town, and is known by its row in the list. A
*district* is a town that is part of a city. A search does not read the list, as the snapshot holds
what it needs.

Shapes: P places, N positions, M pairs.
"""

from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossview.geography.distances import Grid, points_at

PLACES_FILE = Path(__file__).with_name("places.parquet")
NAMES_FILE = Path(__file__).with_name("names.parquet")
WORDS_FILE = Path(__file__).with_name("words.parquet")

NOWHERE = -1
STEPS_PER_DEGREE = 200  # positions are rounded to about 500 m, so that most are looked up once

_TOWN_WITHIN_KM = 30  # farther from any town, a position has only a region and a country
_SEARCH_RADII_KM = (4, 12, 40, 150)  # the small ones save time; beyond the last there is no place
_REACH_CLASSES_KM = (3, 6, 12, 30)
_DISTRICT_PEOPLE_PER_KM2 = 15_000
_CHUNK_POSITIONS = 20_000


def reach_km(populations: np.ndarray) -> np.ndarray:
    """Return how far the surroundings of towns go: 9 km for 100,000 people, 25 for 3 million."""
    reach = 25 * (populations / 3e6) ** 0.3
    return reach.clip(_REACH_CLASSES_KM[0], _REACH_CLASSES_KM[-1])


class Located(NamedTuple):
    """The places of some positions. Each array is (N,), and has NOWHERE where there is none."""

    nearest: np.ndarray  # the nearest town or district, even if it is too far to be named
    town: np.ndarray  # the nearest town, or its city if it is a district
    region: np.ndarray
    country: np.ndarray


class Gazetteer:
    """All places. The arrays are (P,).

    `cities`, `regions` and `countries` give the place of that kind which a place is or lies in, or
    else NOWHERE. A town that is no district is its own city.
    """

    def __init__(self) -> None:
        table = _read(PLACES_FILE)
        self.labels: pa.Array = table["label"].combine_chunks()
        self.populations: np.ndarray = table["population"].to_numpy()
        self.regions: np.ndarray = table["region"].to_numpy()
        self.countries: np.ndarray = table["country"].to_numpy()
        self.cities: np.ndarray = table["city"].to_numpy()
        self.islands: np.ndarray = table["island"].to_numpy()  # only a few well-known ones
        self._time_zones = table["time_zone"]
        self._points = points_at(table["latitude"].to_numpy(), table["longitude"].to_numpy())
        self._towns = np.flatnonzero(self.cities != NOWHERE)
        self._grids_by_radius: dict[int, Grid] = {}

    def locate(self, latitudes: np.ndarray, longitudes: np.ndarray) -> Located:
        """Return the town, the region and the country of each position (N,)."""
        points = _rounded_points(latitudes, longitudes)
        nearest = np.full(len(latitudes), NOWHERE)
        distances_km = np.full(len(latitudes), np.inf, np.float32)
        for radius_km in _SEARCH_RADII_KM:
            for chunk in _chunks(np.flatnonzero(nearest == NOWHERE)):
                pairs = self._grid_of_towns(radius_km).pairs(points[:, chunk])
                positions = chunk[pairs.points]
                np.minimum.at(distances_km, positions, pairs.distances_km)
                is_nearest = pairs.distances_km == distances_km[positions]
                nearest[positions[is_nearest]] = pairs.centres[is_nearest]
        return Located(
            nearest=nearest,
            town=np.where(distances_km <= _TOWN_WITHIN_KM, self.cities[nearest], NOWHERE),
            region=np.where(nearest != NOWHERE, self.regions[nearest], NOWHERE),
            country=np.where(nearest != NOWHERE, self.countries[nearest], NOWHERE),
        )

    def surrounding_towns(
        self, latitudes: np.ndarray, longitudes: np.ndarray, located: Located
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return pairs of a position's number (M,) and a town (M,) in whose surroundings it lies.

        Surroundings end at a border, and at a much larger town: Versailles is near Paris, but
        nobody looks for the Eiffel Tower under the name of a suburb.
        """
        points = _rounded_points(latitudes, longitudes)
        position_pieces = [np.zeros(0, int)]
        town_pieces = [np.zeros(0, int)]
        for chunk in _chunks(np.flatnonzero(located.town != NOWHERE)):
            for grid in self._grids_by_reach:
                pairs = grid.pairs(points[:, chunk])
                is_in_reach = pairs.distances_km <= self._reaches_km[pairs.centres]
                positions = chunk[pairs.points[is_in_reach]]
                towns = pairs.centres[is_in_reach]
                home_towns = located.town[positions]
                counts = 2 * self.populations[towns] >= self.populations[home_towns]
                counts |= self.cities[towns] == home_towns
                counts &= self.countries[towns] == located.country[positions]
                position_pieces.append(positions[counts])
                town_pieces.append(towns[counts])
        return np.concatenate(position_pieces), np.concatenate(town_pieces)

    def address(self, town: int, region: int, country: int) -> str | None:
        """Return "town, region, country" without the parts that are NOWHERE or said twice."""
        places = [place for place in (town, region, country) if place != NOWHERE]
        labels = [self.labels[place].as_py() for place in places]
        return ", ".join(dict.fromkeys(labels)) or None

    def address_at(self, latitude: float, longitude: float) -> str | None:
        """Return the address of one position, or None if it is far from every town."""
        located = self.locate(np.array([latitude]), np.array([longitude]))
        return self.address(located.town[0], located.region[0], located.country[0])

    def time_zone_at(self, latitude: float, longitude: float) -> str | None:
        """Return the nearest town's time zone, such as "Asia/Seoul", or None if all are far."""
        nearest = self.locate(np.array([latitude]), np.array([longitude])).nearest[0]
        return None if nearest == NOWHERE else self._time_zones[nearest].as_py()

    def with_parents(self, place: int) -> set[int]:
        """Return a place and the city, island, region and country that it lies in."""
        columns = (self.cities, self.islands, self.regions, self.countries)
        return {place, *(int(column[place]) for column in columns)} - {NOWHERE}

    def _grid_of_towns(self, radius_km: int) -> Grid:
        if radius_km not in self._grids_by_radius:
            self._grids_by_radius[radius_km] = self._grid_of(self._towns, radius_km)
        return self._grids_by_radius[radius_km]

    def _grid_of(self, towns: np.ndarray, radius_km: int) -> Grid:
        return Grid(self._points[:, towns], towns, radius_km)

    @cached_property
    def _reaches_km(self) -> np.ndarray:
        """A district has no surroundings, so it reaches as far as its people need room."""
        is_district = self.cities != np.arange(len(self.cities))
        district_radii_km = np.sqrt(self.populations / _DISTRICT_PEOPLE_PER_KM2 / np.pi)
        return np.where(is_district, district_radii_km, reach_km(self.populations))

    @cached_property
    def _grids_by_reach(self) -> list[Grid]:
        """The many villages are looked for only close by, and the few cities farther off."""
        classes = np.searchsorted(_REACH_CLASSES_KM, self._reaches_km[self._towns])
        return [
            self._grid_of(self._towns[classes == number], radius_km)
            for number, radius_km in enumerate(_REACH_CLASSES_KM)
        ]


@cache
def gazetteer() -> Gazetteer:
    """Return the list of places, which is read once."""
    return Gazetteer()


@cache
def place_names() -> pa.Table:
    """Return a row for each name of each place: its `key`, `place` and `is_ordinary_word`."""
    return _read(NAMES_FILE)


def is_place_name(key: str) -> bool:
    """Tell whether any place in the world has a name with this key."""
    return pc.index(place_names()["key"], key).as_py() >= 0


@cache
def everyday_words() -> frozenset[str]:
    """Return the keys of the everyday words of seven languages."""
    return frozenset(_read(WORDS_FILE)["key"].to_pylist())


def _read(file: Path) -> pa.Table:
    import pyarrow.parquet as pq  # here, because every search imports this module

    with pq.ParquetFile(file) as parquet:
        return parquet.read(use_threads=False)


def _rounded_points(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    degrees = np.rint(np.stack([latitudes, longitudes]) * STEPS_PER_DEGREE) / STEPS_PER_DEGREE
    return points_at(degrees[0], degrees[1])


def _chunks(numbers: np.ndarray) -> list[np.ndarray]:
    """Divide the positions, so that the pairs of each part take little memory."""
    starts = range(0, len(numbers), _CHUNK_POSITIONS)
    return [numbers[start : start + _CHUNK_POSITIONS] for start in starts]
