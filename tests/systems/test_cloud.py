"""Files that iCloud or OneDrive keep only in the cloud are counted, and never downloaded."""

import pytest
from imitations import MACOS_DATALESS, WINDOWS_RECALL_ON_ACCESS, Cloud, copy_with_times
from samples import names, picture, save_photo, save_video

import crossview
from crossview.index.store.roots import why_file_is_offline


@pytest.mark.parametrize("flags", [MACOS_DATALESS, WINDOWS_RECALL_ON_ACCESS])
def test_placeholders_wait_until_they_are_downloaded(index, photos, run, monkeypatch, flags):
    (photos / "a.dng").touch()  # to pair it with a.jpg, both would be opened
    (photos / ".old.heic.icloud").touch()
    cloud = Cloud(monkeypatch, flags)
    cloud.evict(photos / "a.jpg", photos / "a.dng", photos / "trip")

    report = index.add([photos])
    assert report.added == 1
    assert report.failed == []
    assert report.in_cloud == 3
    assert report.folders_in_cloud == 1
    assert "Cloud only  3 files and 1 folder" in run("status").out
    assert "Only in the cloud, and not downloaded: 3 files" in run("index").err
    assert cloud.downloads == []

    cloud.evicted = {photos / "a.dng"}
    assert index.add().added == 3
    assert index.status().in_cloud == 2


def test_evicted_files_stay_searchable_and_nothing_opens_them(index, photos, monkeypatch):
    film = save_video(photos / "film.mp4", [(picture(5), 1)])
    copy_with_times(photos / "a.jpg", photos / "copy.jpg")
    index.add([photos])
    (photos / "a.jpg.xmp").write_text("a new sidecar has its photo's tags read again")
    (photos / "film.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    (photos / "b.JPG").rename(photos / ".b.JPG.icloud")
    cloud = Cloud(monkeypatch)
    cloud.evict(photos / "a.jpg", photos / "copy.jpg", film, photos / "trip")

    report = index.add()
    assert report.unchanged == 6
    assert report.failed == []
    assert index.repair().encoded == 0
    hits = index.search("anything")
    assert names(hits) == ["a.jpg", "b.JPG", "c.png", "d.webp", "film.mp4"]
    assert index.duplicates() == []

    (evicted,) = index.browse(kind="video")
    assert not evicted.online
    assert index.locate(evicted.content_id) is None
    assert "only in the cloud" in why_file_is_offline(film, [])

    classified = crossview.classify(photos, ["cat", "dog"])
    assert {failure.cause for failure in classified.failed} == {"it is only in the cloud"}
    assert len(classified.failed) == 5

    renamed = film.rename(photos / "renamed.mp4")
    cloud.evict(renamed)
    assert index.add().moved == 1
    assert names(index.browse(kind="video")) == ["renamed.mp4"]

    assert index.forget(renamed, photos / "trip") == 3
    assert index.status().folders_in_cloud == 0
    assert cloud.downloads == []


def test_a_root_that_is_all_in_the_cloud_is_not_taken_for_an_absent_drive(
    index, tmp_path, monkeypatch
):
    folder = save_photo(tmp_path / "photos/a.jpg", 0).parent
    index.add([folder])
    cloud = Cloud(monkeypatch)
    cloud.evict(folder)
    report = index.add()
    assert report.offline == []
    assert report.unchanged == 1
    assert cloud.downloads == []


def test_subtitles_in_the_cloud_are_not_downloaded_for_a_video_on_the_disk(
    unsure, tmp_path, monkeypatch
):
    film = save_video(tmp_path / "films/film.mp4", [(picture(0), 1)])
    subtitles = film.with_suffix(".srt")
    subtitles.write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    unsure.add([film.parent])
    cloud = Cloud(monkeypatch)
    cloud.evict(subtitles)
    assert unsure.add().failed == [(subtitles, "it is only in the cloud")]
    assert unsure.search("Hello")[0].words == "Hello"
    assert cloud.downloads == []
