"""Finding files by where they were taken, and saying where that was."""

from datetime import datetime

import numpy as np
import pytest
from samples import names, save_photo
from tagging import keywords_xmp, listed, takeout, xmp

import crossview
from crossview.errors import UsageError
from crossview.geography.distances import Grid, points_at

POSITIONS = {
    "busan": (35.16, 129.16),
    "gimhae": (35.23, 128.88),
    "jeju": (33.25, 126.5),
    "shibuya": (35.66, 139.7),
    "brooklyn": (40.65, -73.95),
    "eiffel": (48.858, 2.294),
    "versailles": (48.8, 2.12),
    "texas": (33.66, -95.55),
    "munich": (48.14, 11.58),
    "nice": (43.7, 7.26),
    "petersburg": (59.94, 30.31),
    "mallorca": (39.77, 2.71),
    "atlantic": (30.0, -40.0),
}


@pytest.fixture(scope="module")
def library(tiny_model, tmp_path_factory):
    """Return an index of files with positions, with places in their tags, and with neither."""
    packets = {
        name: xmp(attributes=f'exif:GPSLatitude="{north}" exif:GPSLongitude="{east}"')
        for name, (north, east) in POSITIONS.items()
    }
    packets["Busan and back/tagged"] = packets.pop("munich")  # a position outweighs a folder
    packets["roma"] = xmp(attributes='photoshop:City="Roma" photoshop:Country="Italia"')
    packets["tbilisi"] = xmp(attributes='photoshop:City="Tbilisi" photoshop:Country="Georgia"')
    packets["farm"] = xmp(attributes='photoshop:City="Ellerhof Farm"')
    packets["2019 부산여행/folder"] = xmp()
    packets["2019 Nice/whole"] = xmp()
    packets["Nice try/word"] = xmp()
    packets["Lisbon/elsewhere"] = xmp()
    packets["keyword"] = keywords_xmp("東京タワー")
    packets["caption"] = xmp(listed("dc:description", "Our last night in Rome"))

    folder = tmp_path_factory.mktemp("library")
    for seed, (name, packet) in enumerate(packets.items()):
        save_photo(folder / "photos" / f"{name}.jpg", seed, xmp=packet)
    index = crossview.Index(folder / "index", model=tiny_model)
    index.add(folder / "photos")
    return index


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        ("Busan|부산|부산광역시|釜山|ＢＵＳＡＮ", "busan folder gimhae"),
        ("제주|제주도|Jeju|济州岛", "jeju"),
        ("한국|South Korea|Südkorea", "busan folder gimhae jeju"),
        ("東京|東京都|Tokio|도쿄", "keyword shibuya"),
        ("Shibuya", "shibuya"),
        ("New York|NYC|new-york|Brooklyn", "brooklyn"),
        ("USA|미국|アメリカ|États-Unis", "brooklyn texas"),
        ("Paris", "eiffel texas versailles"),
        ("Paris, France|파리, 프랑스", "eiffel versailles"),
        ("Versailles", "versailles"),
        ("München|Muenchen|munchen|Munich|Bayern|Bavaria", "tagged"),
        ("St. Petersburg|Saint-Petersburg|Sankt Petersburg", "petersburg"),
        ("Mallorca|Majorca", "mallorca"),
        ("Rome|Roma|로마|Lazio|Italy", "caption roma"),
        ("Tiflis|조지아", "tbilisi"),
        ("ellerhof farm", "farm"),
        ("Nice|Nizza", "nice whole"),
        ("Lisbon|Scotland|Hokkaido|Paris, Japan", ""),
    ],
)
def test_a_place_is_found_under_each_of_its_names(library, spellings, expected):
    for spelling in spellings.split("|"):
        hits = library.search(place=spelling, k=50)
        assert sorted(hit.path.stem for hit in hits) == expected.split(), spelling


def test_a_hit_says_where_it_was_taken(library):
    hits = {hit.path.stem: hit for hit in library.search(kind="photo", k=50)}
    assert hits["busan"].place == "Busan, South Korea"
    assert hits["brooklyn"].place == "New York City, New York, United States"
    assert hits["eiffel"].place == "Paris, Île-de-France, France"
    assert hits["roma"].place == "Roma, Italia"
    assert hits["atlantic"].place is None
    assert hits["folder"].place is None
    for hit in hits.values():
        assert library.facts(hit).place == hit.place
        if hit.place:
            assert hit.path.name in names(library.search(place=hit.place, k=50))


@pytest.mark.parametrize("name", ["Xyzzyville", "Paris, Xyzzyland", "MUC", "?"])
def test_an_unknown_place_is_an_error(library, name):
    with pytest.raises(UsageError, match="No place is known as"):
        library.search(place=name)


def test_a_query_names_only_the_places_with_files(library):
    assert library.understand("dog in Busan").place == "Busan"
    assert library.understand("dog in Nice").place == "Nice"
    assert library.understand("dog in Lisbon").place is None
    assert library.understand("something nice").place is None
    assert library.understand("dressed as 2019").place is None  # Indonesian for the US
    assert library.understand("창문 파리").place is None


def test_a_date_in_utc_is_put_in_the_zone_of_its_position(index, tmp_path):
    photo = save_photo(tmp_path / "photos" / "a.jpg", 0)
    new_york = {"latitude": 40.7, "longitude": -74.0}
    photo.with_name("a.jpg.json").write_bytes(takeout("2019-07-01T02:00", geoData=new_york))
    index.add(photo.parent)
    [hit] = index.search(place="New York")
    assert hit.taken_at == datetime(2019, 6, 30, 22)


def test_the_grid_finds_the_same_pairs_as_comparing_all():
    random = np.random.default_rng(0)
    points = points_at(random.uniform(80, 90, 400), random.uniform(-180, 180, 400))
    distances_km = np.linalg.norm(points[:, :, None] - points[:, None, :], axis=0)
    pairs = Grid(points, np.arange(400), radius_km=150).pairs(points)
    assert sorted(zip(pairs.points, pairs.centres)) == list(zip(*np.nonzero(distances_km <= 150)))
