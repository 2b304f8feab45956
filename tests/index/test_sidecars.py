"""What other programs wrote about a file can be searched and is shown, and follows their edits."""

import os
import shutil
from datetime import datetime

import pytest
from samples import names, picture, save_photo, save_video
from tagging import exif, keywords_xmp, listed, takeout, xmp

import crossview

RECORD = takeout(
    "2016-04-15T11:20",
    description="Queueing for custard tarts",
    geoData={"latitude": 38.7, "longitude": -9.1},
    people=[{"name": "Marlo Quennevik"}],
)


def confident_names(index, query):
    return names(hit for hit in index.search(query) if hit.confident)


def test_all_of_it_is_searched_and_shown(unsure, photos, run):
    (photos / "a.jpg.json").write_bytes(RECORD)
    place = 'photoshop:City="Ljubljana" photoshop:Country="Slovenia"'
    title = listed("dc:title", "Last ferry&#10;&#155;2J")
    (photos / "b.xmp").write_bytes(xmp(title + listed("dc:subject", "Oma"), place))
    save_video(photos / "clip.mp4", [(picture(5), 1)])
    (photos / "clip.mp4.xmp").write_bytes(keywords_xmp("nativity"))
    assert unsure.add([photos]).failed == []

    hit = unsure.search("custard tarts")[0]
    assert hit.found_by == "caption"
    assert hit.caption == "Queueing for custard tarts"
    assert hit.people == ("Marlo Quennevik",)
    assert hit.taken_at.strftime("%Y-%m") == "2016-04"
    assert unsure.facts(hit).latitude == 38.7
    assert confident_names(unsure, "Quennevik") == ["a.jpg"]
    assert confident_names(unsure, "Slovenia") == ["b.JPG"]
    assert confident_names(unsure, "nativity") == ["clip.mp4"]
    assert names(unsure.browse(before=2017)) == ["a.jpg"]

    (line,) = run("search", "Oma", "-k", "1").out.splitlines()
    assert line.endswith("(name: “Oma”; “Last ferry \\x9b2J”; Ljubljana, Slovenia)")


def test_editing_a_sidecar_updates_the_facts_and_encodes_nothing(unsure, photos):
    unsure.add([photos])
    sidecar = photos / "a.xmp"
    sidecar.write_bytes(keywords_xmp("regatta"))
    assert unsure.add().encoded == 0
    assert confident_names(unsure, "regatta") == ["a.jpg"]
    revision = unsure.store.revision()
    unsure.add()
    assert unsure.store.revision() == revision

    sidecar.write_bytes(keywords_xmp("harvest"))
    assert unsure.add([photos / "a.jpg"]).encoded == 0
    assert confident_names(unsure, "regatta") == []
    assert confident_names(unsure, "harvest") == ["a.jpg"]

    away = photos.rename(photos.with_name("away"))
    unsure.add()
    assert confident_names(unsure, "harvest") == ["a.jpg"]
    away.rename(photos)
    stub = sidecar.rename(photos / ".a.xmp.icloud")
    unsure.add()
    assert confident_names(unsure, "harvest") == ["a.jpg"]
    stub.rename(sidecar)
    sidecar.unlink()
    unsure.add()
    assert confident_names(unsure, "harvest") == []


@pytest.mark.parametrize("forgotten", ["a.jpg", "a.xmp"])
def test_each_copy_has_its_own_sidecar_which_is_erased_with_it(unsure, photos, forgotten):
    shutil.copy(photos / "a.jpg", photos / "trip/copy.jpg")
    (photos / "a.xmp").write_bytes(keywords_xmp("zanzibar"))
    (photos / "trip/copy.jpg.json").write_bytes(RECORD)
    unsure.add([photos])
    assert confident_names(unsure, "zanzibar") == confident_names(unsure, "custard")

    unsure.forget(photos / forgotten)
    unsure.add()
    assert confident_names(unsure, "zanzibar") == []
    assert len(confident_names(unsure, "custard")) == 1
    stored = [file.read_bytes() for file in unsure.folder.rglob("*") if file.is_file()]
    assert not any(b"zanzibar" in data for data in stored)


def test_a_bad_sidecar_costs_only_its_own_facts(unsure, photos, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("swordfish")
    doctype = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'.encode()
    (photos / "a.xmp").write_bytes(doctype + keywords_xmp("&e;"))
    (photos / "a.jpg.json").write_bytes(RECORD)
    (photos / "b.xmp").write_bytes(keywords_xmp("regatta")[:-20])
    (photos / "b.JPG.json").write_bytes(b"[" * 100_000)
    (photos / "trip/c.xmp").write_bytes(b"<a>" * 1000)
    (photos / "trip/c.png.json").write_bytes(b'{"description": "of another program"}')
    with (photos / "trip/d.xmp").open("wb") as file:
        file.truncate(17 << 20)
    os.mkfifo(photos / "trip/d.webp.xmp")
    (photos / "a.jpg.xmp").symlink_to("nowhere")

    failures = unsure.add([photos]).failed
    causes = {failure.path.name: failure.cause.partition(" (")[0] for failure in failures}
    assert causes == {
        "a.xmp": "it has a DOCTYPE, which XMP does not allow",
        "a.jpg.xmp": "No such file or directory",
        "d.webp.xmp": "it is not a file",
        "b.xmp": "its XML is damaged",
        "b.JPG.json": "its JSON is damaged",
        "c.xmp": "its XML is nested too deeply",
        "d.xmp": "it is larger than 16 MB",
    }
    assert sorted(unsure.status().failed) == sorted(failures)
    assert len(unsure.browse()) == 4
    assert [hit.caption for hit in unsure.browse() if hit.caption] == ["Queueing for custard tarts"]


def test_a_date_says_no_more_than_is_known(index, tmp_path):
    save_photo(tmp_path / "photos/print.jpg", 1, xmp=xmp("", 'photoshop:DateCreated="1974"'))
    undated = save_photo(tmp_path / "photos/undated.jpg", 2)
    modified_s = datetime(2020, 5, 6).timestamp()
    os.utime(undated, (modified_s, modified_s))
    index.add([tmp_path / "photos"])

    newest, oldest = index.browse()
    assert newest.taken_at is None
    assert newest.modified_at == datetime(2020, 5, 6)
    assert oldest.taken_at == datetime(1974, 1, 1)
    assert oldest.taken_precision == "year"
    assert names(index.browse(after="1974-07", before="1974-08")) == ["print.jpg"]
    assert names(index.browse(after=1975)) == ["undated.jpg"]


def test_an_index_of_an_earlier_release_is_filled_in_without_encoding(unsure, tmp_path):
    tags = exif("2021:03:04 05:06:07", ImageDescription="Boiler warranty")
    save_photo(tmp_path / "photos/a.jpg", 1, exif=tags)
    unsure.add([tmp_path / "photos"])
    with unsure.store.writing(), unsure.store.table("contents").changing() as table:
        table.update(values_sql={"caption": "NULL", "tags_version": "NULL"})
    assert confident_names(unsure, "warranty") == []

    assert unsure.add().encoded == 0
    assert confident_names(unsure, "warranty") == ["a.jpg"]
    assert crossview.diagnose(unsure.folder).problems == []


def test_a_keyword_that_is_the_query_passes_the_best_picture(taught, world, tmp_path):
    index = crossview.Index(model=taught)
    tagged = save_photo(tmp_path / "photos/tagged.jpg", 1, xmp=keywords_xmp("A red ring"))
    index.add([world / "test", tagged.parent])
    first, second = index.search("a red ring", 2)
    assert first.path == tagged
    assert second.confident
