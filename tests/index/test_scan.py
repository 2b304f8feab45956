"""A scan follows files as they come, change, move and go, and encodes each content once."""

import json
import os
import shutil

import pytest
from samples import names, picture, save_photo, save_video, tiny_checkpoint

import crossview

ALL = ["a.jpg", "b.JPG", "c.png", "d.webp"]


def counts(report):
    """Return the fields of a scan's report that are not zero or empty."""
    return {key: value for key, value in vars(report).items() if value}


def everything(index):
    """Return a hit for each file that a search can find."""
    return index.search("anything", k=100)


def assert_all_are_online_without_copies(index):
    """Check that the index holds no file at a path where it used to be."""
    for hit in everything(index):
        assert hit.online, hit.path
        assert not hit.copies, hit.path


def is_on_disk(index, data):
    """Tell whether any file of the index holds these bytes."""
    files = [file for file in index.folder.rglob("*") if file.is_file()]
    return any(data in file.read_bytes() for file in files)


def test_a_second_scan_encodes_nothing(index, photos):
    assert counts(index.add([photos])) == {"added": 4, "encoded": 4}
    assert counts(index.add([photos])) == {"unchanged": 4}
    assert counts(index.add()) == {"unchanged": 4}
    os.utime(photos / "a.jpg", (1, 1))
    assert counts(index.add(photos)) == {"unchanged": 4}


def test_moves_and_copies_encode_nothing(index, photos):
    index.add([photos])
    (photos / "trip").rename(photos / "holiday")
    shutil.copy(photos / "a.jpg", photos / "holiday/copy of a.jpg")
    assert counts(index.add([photos])) == {"added": 1, "moved": 2, "unchanged": 2}
    hit = index.search(like=photos / "a.jpg")[0]
    assert hit.path == photos / "a.jpg"
    assert hit.copies == (photos / "holiday/copy of a.jpg",)
    assert all(hit.path.exists() for hit in everything(index))


def test_files_that_swap_names_are_told_apart(index, tmp_path):
    # The two have the same size and the same time of modification.
    one = save_photo(tmp_path / "p/1.bmp", 1)
    two = save_photo(tmp_path / "p/2.bmp", 2)
    for path in (one, two):
        os.utime(path, (5, 5))
    index.add([tmp_path / "p"])
    one.rename(tmp_path / "aside")
    two.rename(one)
    (tmp_path / "aside").rename(two)
    assert index.add().encoded == 0
    assert index.search(like=picture(1))[0].path == two


@pytest.mark.parametrize(("destination", "named"), [("new", "new"), ("all/photos", "all")])
def test_a_moved_root_keeps_its_vectors_and_rules(index, photos, tmp_path, destination, named):
    index.add([photos], exclude=["*.webp"])
    index.forget(photos / "a.jpg")
    (tmp_path / "all").mkdir()
    photos.rename(tmp_path / destination)
    report = index.add([tmp_path / named])
    assert report.encoded == 0
    assert report.added == 0
    assert report.moved == 2
    assert [root.path for root in index.status().roots] == [tmp_path / named]
    assert_all_are_online_without_copies(index)


def test_a_copy_inherits_the_rules_of_an_unplugged_drive_but_does_not_replace_it(
    index, photos, tmp_path
):
    index.add([photos])
    index.forget(photos / "a.jpg")
    shutil.copytree(photos, tmp_path / "copy")
    photos.rename(tmp_path / "away")
    assert counts(index.add([tmp_path / "copy"])) == {"added": 3}
    assert_all_are_online_without_copies(index)
    (tmp_path / "copy/b.JPG").unlink()
    index.add()
    assert [hit.path for hit in everything(index) if not hit.online] == [photos / "b.JPG"]


def test_a_forgotten_file_stays_forgotten_when_it_moves(index, photos):
    index.add([photos])
    index.forget(photos / "trip/c.png")
    (photos / "trip").rename(photos / "holiday")
    assert index.add().encoded == 0
    assert index.add().encoded == 0  # nor does the scan after the one that saw the move
    assert "c.png" not in names(everything(index))
    assert index.add([photos / "holiday/c.png"]).encoded == 1


def test_forget_erases_the_thumbnail_from_the_disk(index, tmp_path):
    for seed in range(30):
        save_photo(tmp_path / f"p/{seed}.jpg", seed)
    index.add([tmp_path / "p"])
    hit = everything(index)[0]
    piece = index.thumbnails([hit])[0][-120:-60]
    assert is_on_disk(index, piece)
    index.forget(hit.path)
    assert not is_on_disk(index, piece)


def test_files_behind_a_link_go_by_the_links_name(index, photos, tmp_path):
    save_photo(tmp_path / "nas/e.jpg", 9)
    (photos / "nas").symlink_to(tmp_path / "nas")
    index.add([photos])
    assert counts(index.add([photos / "nas"])) == {"unchanged": 1}
    assert index.forget(photos / "nas/e.jpg") == 1
    assert names(everything(index)) == ALL


def test_the_bytes_decide_the_kind(index, tmp_path):
    save_video(tmp_path / "p/v.mp4", [(picture(1), 1)]).rename(tmp_path / "p/video.jpg")
    save_photo(tmp_path / "p/a.png", 2).rename(tmp_path / "p/photo.mp4")
    index.add([tmp_path / "p"])
    kinds = {hit.path.stem: hit.kind for hit in everything(index)}
    assert kinds == {"video": "video", "photo": "photo"}


def test_an_edited_file_is_encoded_again(index, photos):
    index.add([photos])
    save_photo(photos / "a.jpg", 99)
    assert counts(index.add()) == {"added": 1, "encoded": 1, "unchanged": 3}
    assert index.search(like=picture(99))[0].path.name == "a.jpg"
    assert names(everything(index)) == ALL


def test_a_deleted_file_leaves_the_results_but_keeps_its_vectors(index, photos, tmp_path):
    index.add([photos])
    (photos / "a.jpg").rename(tmp_path / "a.jpg")
    assert names(index.search(like=picture(0), k=3)) == ALL[1:]
    assert counts(index.add()) == {"removed": 1, "unchanged": 3}
    (tmp_path / "a.jpg").rename(photos / "a.jpg")
    assert counts(index.add()) == {"added": 1, "unchanged": 3}


@pytest.mark.parametrize("leaves", ["nothing", "an empty folder", "another drive"])
def test_an_unplugged_root_stays_searchable(index, photos, tmp_path, leaves):
    index.add([photos])
    photos.rename(tmp_path / "away")
    if leaves != "nothing":
        photos.mkdir()
        (photos / ".DS_Store").touch()
    if leaves == "another drive":
        save_photo(photos / "other.jpg", 50)
    assert index.add().offline == [photos]
    index.add([photos])
    away = [hit for hit in everything(index) if not hit.online]
    assert names(away) == ALL
    assert index.thumbnails(away)[0].startswith(b"\xff\xd8")

    shutil.rmtree(photos, ignore_errors=True)
    (tmp_path / "away").rename(photos)
    assert counts(index.add([photos])) == {"unchanged": 4}
    assert names(hit for hit in everything(index) if hit.online) == ALL


def test_a_linked_folder_that_is_away_is_not_deleted(index, photos, tmp_path):
    save_photo(tmp_path / "nas/e.jpg", 9)
    (photos / "nas").symlink_to(tmp_path / "nas")
    index.add([photos])
    (tmp_path / "nas").rename(tmp_path / "away")
    assert index.add().removed == 0
    assert names(hit for hit in everything(index) if not hit.online) == ["e.jpg"]


def test_forget_drops_vectors_and_lasts_until_the_path_is_named_again(index, photos):
    index.add([photos])
    assert index.forget(photos / "trip") == 2
    assert counts(index.add([photos])) == {"unchanged": 2}
    assert names(everything(index)) == ALL[:2]
    assert (photos / "trip/c.png").exists()
    assert counts(index.add([photos / "trip"])) == {"added": 2, "encoded": 2}
    assert index.forget(photos) == 4
    assert everything(index) == []
    with pytest.raises(crossview.UsageError, match="not in the index"):
        index.forget(photos)


@pytest.mark.parametrize(
    "glob", ["trip", "trip/", "trip/*", "**/trip/**", "TRIP", "[cd].*", "{photos}/trip"]
)
def test_exclusions_apply_and_are_remembered(index, photos, glob):
    index.add([photos])
    pattern = glob.format(photos=photos)
    assert index.add([photos], exclude=[pattern]).removed == 2
    index.add()
    index.add([photos])
    assert names(everything(index)) == ALL[:2]
    assert counts(index.add([photos], exclude=[])) == {"added": 2, "unchanged": 2}


@pytest.mark.parametrize("order", [["trip", "a.jpg", ""], ["", "trip", "a.jpg"]])
def test_nested_paths_end_as_one_root(index, photos, order):
    reports = [index.add([photos / part]) for part in order]
    assert sum(report.added for report in reports) == 4
    (root,) = index.status().roots
    assert root.path == photos
    assert root.files == 4


def test_a_single_file_does_not_bring_its_folder(index, photos):
    index.add([photos / "a.jpg"])
    index.add()
    assert names(everything(index)) == ["a.jpg"]


def test_what_is_passed_over(tiny_model, photos):
    hidden = [".hidden.jpg", "._a.jpg", ".git/x.jpg"]
    in_system_folders = ["@eaDir/x.jpg", "$RECYCLE.BIN/x.jpg", "#recycle/x.jpg"]
    for name in hidden + in_system_folders:
        save_photo(photos / name, 7)
    (photos / "trip/loop").symlink_to(photos)
    (photos / "up").symlink_to(photos.parent)
    os.mkfifo(photos / "pipe.jpg")
    index = crossview.Index(photos / "index", tiny_model)
    index.add([photos])
    save_photo(photos / "index/x.jpg", 8)
    assert counts(index.add()) == {"unchanged": 4}


def test_unreadable_files_are_named_and_the_rest_go_on(index, photos):
    for name in ("broken.jpg", "same.jpg", "broken.mp4"):
        (photos / name).write_bytes(name[-3:].encode() * 9)  # so the two photos are identical
    report = index.add([photos])
    assert report.added == 4
    assert names(report.failed) == ["broken.jpg", "broken.mp4", "same.jpg"]
    assert sorted(index.status().failed) == sorted(report.failed)
    save_photo(photos / "broken.jpg", 8)
    (photos / "same.jpg").unlink()
    assert index.add().added == 1
    assert names(index.status().failed) == ["broken.mp4"]


def test_odd_names_survive(index, tmp_path):
    folder = tmp_path / "p"
    photo_names = ['it\'s "x".jpg', "100%d\n.jpg", os.fsdecode(b"caf\xe9.jpg")]
    video_name = "http:海边 %03d.MP4"
    for seed, name in enumerate(photo_names):
        save_photo(folder / name, seed)
    save_video(folder / "v.mp4", [(picture(9), 1)]).rename(folder / video_name)
    index.add([folder])
    assert names(everything(index)) == sorted([*photo_names, video_name])
    for name in photo_names:
        assert index.forget(folder / name) == 1


def test_vectors_of_another_model_are_never_mixed_in(index, photos, tmp_path):
    index.add([photos])
    other = crossview.Index(model=tiny_checkpoint(tmp_path / "other", "siglip", seed=1))
    with pytest.raises(crossview.CrossviewError, match="was made with"):
        other.add()
    with pytest.raises(crossview.CrossviewError, match="was made with"):
        other.search("a dog")
    assert names(everything(crossview.Index())) == ALL  # with its own model, unasked


def test_a_newer_format_and_a_foreign_folder_are_refused(index, photos, tiny_model):
    with pytest.raises(crossview.UsageError, match="holds other files"):
        crossview.Index(photos, tiny_model).add([photos])
    index.add([photos])
    file = index.folder / "index.json"
    settings = json.loads(file.read_text())
    settings["format"] = 3
    file.write_text(json.dumps(settings))
    with pytest.raises(crossview.CrossviewError, match="format 3"):
        crossview.Index()
