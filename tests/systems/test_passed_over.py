"""What a scan leaves alone, and how the user learns of it."""

from fastapi.testclient import TestClient
from samples import names, save_photo

from crossview.media.walk import Walk
from crossview.web.app import create_app

ORIGINALS = [
    "Photos Library.photoslibrary/originals/A/a.jpg",
    "Photos Library.photoslibrary/scopes/syndication/originals/A/a.jpg",
    "Old.photoslibrary/Masters/2016/a.jpg",
    "iPhoto Library.migratedphotolibrary/Masters/a.jpg",
    "iPhoto Library/Originals/2008/a.jpg",
    "Aperture Library.aplibrary/Masters/a.jpg",
    "Lightroom/Mobile Downloads.lrdata/1/a.jpg",
    "Lightroom Library.lrlibrary/1f/originals/2020/a.jpg",
    "Work.cocatalog/Originals/2020/a.jpg",
    "Session/Capture/a.jpg",
    "Film.fcpbundle/Day 1/Original Media/a.mov",
    "iMovie Library.imovielibrary/Holiday/Original Media/a.mov",
    "Blender/Render Files/a.png",
    "Client/Previews/a.jpg",
    "resources/derivatives/a.jpg",
]
DERIVATIVES = [
    "Photos Library.photoslibrary/resources/derivatives/masters/A/a.jpg",
    "Photos Library.photoslibrary/scopes/syndication/resources/derivatives/a.jpg",
    "Old.photoslibrary/Thumbnails/2016/a.jpg",
    "iPhoto Library.migratedphotolibrary/Previews/a.jpg",
    "iPhoto Library/Data/2008/a.jpg",
    "Aperture Library.aplibrary/Previews/a.jpg",
    "Lightroom/Catalog Previews.lrdata/1/a.jpg",
    "Lightroom/Catalog Smart Previews.lrdata/1/a.dng",
    "Lightroom Library.lrlibrary/1f/proxies/a.dng",
    "Work.cocatalog/Cache/Previews/a.jpg",
    "Session/Capture/CaptureOne/Cache/Thumbnails/a.jpg",
    "Film.fcpbundle/Day 1/Transcoded Media/Proxy Media/a.mov",
    "Film.fcpbundle/Day 1/Render Files/High Quality Media/a.mov",
    "iMovie Library.imovielibrary/Holiday/Render Files/a.mov",
    "iMovie Events/Holiday/iMovie Thumbnails/a.mov",
    "Edit/Adobe Premiere Pro Video Previews/Edit.PRV/a.mpeg",
    "Edit/Media Cache Files/a.mov",
]


def touch(folder, *relatives):
    for relative in relatives:
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        (folder / relative).touch()


def test_of_a_programs_folders_only_the_originals_are_walked(tmp_path):
    touch(tmp_path, *ORIGINALS, *DERIVATIVES)
    assert sorted(file.relative for file in Walk(tmp_path)) == sorted(ORIGINALS)


def test_a_package_can_be_added_and_so_can_its_previews(index, tmp_path):
    package = tmp_path / "Photos Library.photoslibrary"
    save_photo(package / "originals/A/original.jpg", 0)
    save_photo(package / "resources/derivatives/preview.jpg", 1)
    index.add([package])
    assert names(index.browse()) == ["original.jpg"]
    assert index.status().preview_folders == 1

    index.add([package / "resources/derivatives"])
    assert index.add().unchanged == 2


def stamps_in(folder):
    """Return when each file was written. Locks and marks hold no bytes, and do not count."""
    files = [file for file in folder.rglob("*") if file.is_file()]
    return {file: file.stat().st_mtime_ns for file in files if file.stat().st_size}


def test_what_looks_like_media_is_counted_by_its_extension(index, photos, run):
    touch(photos, "song.mp3", "trip/talk.MP3", "trip/secret.xcf", "film.sup", "work/logo.svg")
    touch(photos, "notes.txt", "README", "x.xmp", "x.json", "x.srt", ".hidden.xcf")
    expected = {".mp3": 2, ".sup": 1, ".svg": 1, ".xcf": 1}
    assert index.add([photos]).passed_over == expected
    assert run("status", "--json").lines[0]["passed_over"] == expected
    in_words = "2 .mp3, 1 .sup, 1 .svg, 1 .xcf (audio needs --speech)"
    assert in_words in run("status").out

    before = stamps_in(index.folder)
    assert in_words in run("index").err
    assert stamps_in(index.folder) == before

    # A scan of one folder or file leaves the counts of the others alone.
    (photos / "trip/talk.MP3").unlink()
    assert index.add([photos / "trip"]).passed_over == {".xcf": 1}
    index.add([photos / "a.jpg"])
    assert index.status().passed_over == {".mp3": 1, ".sup": 1, ".svg": 1, ".xcf": 1}

    index.forget(photos / "trip")
    index.add([photos], exclude=["work"])
    record = index.folder / "skipped.json"
    assert "secret" not in record.read_text()
    assert "logo" not in record.read_text()

    record.write_text("[damaged")
    assert index.status().passed_over == {}
    index.add([photos], speech=False)
    client = TestClient(create_app(index), base_url="http://localhost")
    assert client.get("/api/library").json()["passed_over"] == {".mp3": 1, ".sup": 1}

    photos.rename(photos.with_name("away"))
    index.add()
    assert index.status().passed_over == {".mp3": 1, ".sup": 1}
    index.forget(photos)
    assert not record.exists()
