import json
import os
import shutil

import pytest
from samples import names, picture, save_photo, save_video, tiny_checkpoint

import crossview

ALL = ["a.jpg", "b.JPG", "c.png", "d.webp"]


def counts(report):
    return {key: value for key, value in vars(report).items() if value}


def everything(index):
    return index.search("anything", k=100)


def test_a_second_scan_encodes_nothing(index, photos):
    assert counts(index.add([photos])) == {"added": 4, "encoded": 4}
    assert counts(index.add([photos])) == counts(index.add()) == {"unchanged": 4}
    os.utime(photos / "a.jpg", (1, 1))
    assert counts(index.add(photos)) == {"unchanged": 4}


def test_moves_and_copies_encode_nothing(index, photos):
    index.add([photos])
    (photos / "trip").rename(photos / "holiday")
    shutil.copy(photos / "a.jpg", photos / "holiday/copy of a.jpg")
    assert counts(index.add([photos])) == {"added": 1, "moved": 2, "unchanged": 2}
    hit = index.search(like=photos / "a.jpg")[0]
    assert (hit.path, hit.copies) == (photos / "a.jpg", (photos / "holiday/copy of a.jpg",))
    assert all(hit.path.exists() for hit in everything(index))


def test_files_that_swap_names_are_told_apart(index, tmp_path):
    one, two = (save_photo(tmp_path / f"p/{seed}.bmp", seed) for seed in (1, 2))  # of one size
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
    assert (report.encoded, report.added, report.moved) == (0, 0, 2)
    assert [root.path for root in index.status().roots] == [tmp_path / named]
    assert all(hit.online and not hit.copies for hit in everything(index))


def test_a_copy_inherits_the_rules_of_an_unplugged_drive_but_does_not_replace_it(
    index, photos, tmp_path
):
    index.add([photos])
    index.forget(photos / "a.jpg")
    shutil.copytree(photos, tmp_path / "copy")
    photos.rename(tmp_path / "away")
    assert counts(index.add([tmp_path / "copy"])) == {"added": 3}
    assert all(hit.online and not hit.copies for hit in everything(index))
    (tmp_path / "copy/b.JPG").unlink()
    index.add()
    assert [hit.path for hit in everything(index) if not hit.online] == [photos / "b.JPG"]


def test_a_forgotten_file_stays_forgotten_when_it_moves(index, photos):
    index.add([photos])
    index.forget(photos / "trip/c.png")
    (photos / "trip").rename(photos / "holiday")
    assert index.add().encoded == index.add().encoded == 0
    assert "c.png" not in names(everything(index))
    assert index.add([photos / "holiday/c.png"]).encoded == 1


def test_forget_erases_the_thumbnail_from_the_disk(index, tmp_path):
    for seed in range(30):
        save_photo(tmp_path / f"p/{seed}.jpg", seed)
    index.add([tmp_path / "p"])
    hit = everything(index)[0]
    piece = index.thumbnails([hit])[0][-120:-60]

    def is_on_disk():
        return any(piece in file.read_bytes() for file in index.folder.rglob("*") if file.is_file())

    assert is_on_disk()
    index.forget(hit.path)
    assert not is_on_disk()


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
    assert {hit.path.stem: hit.kind for hit in everything(index)} == {
        "video": "video",
        "photo": "photo",
    }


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
    assert index.add([photos], exclude=[glob.format(photos=photos)]).removed == 2
    index.add()
    index.add([photos])
    assert names(everything(index)) == ALL[:2]
    assert counts(index.add([photos], exclude=[])) == {"added": 2, "unchanged": 2}


@pytest.mark.parametrize("order", [["trip", "a.jpg", ""], ["", "trip", "a.jpg"]])
def test_nested_paths_end_as_one_root(index, photos, order):
    assert sum(index.add([photos / part]).added for part in order) == 4
    assert [(root.path, root.files) for root in index.status().roots] == [(photos, 4)]


def test_a_single_file_does_not_bring_its_folder(index, photos):
    index.add([photos / "a.jpg"])
    index.add()
    assert names(everything(index)) == ["a.jpg"]


def test_what_is_passed_over(tiny_model, photos):
    for name in [
        ".hidden.jpg",
        "._a.jpg",
        ".git/x.jpg",
        "@eaDir/x.jpg",
        "$RECYCLE.BIN/x.jpg",
        "#recycle/x.jpg",
    ]:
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
        (photos / name).write_bytes(name[-3:].encode() * 9)
    report = index.add([photos])
    assert (report.added, names(report.failed)) == (4, ["broken.jpg", "broken.mp4", "same.jpg"])
    assert sorted(index.status().failed) == sorted(report.failed)
    save_photo(photos / "broken.jpg", 8)
    (photos / "same.jpg").unlink()
    assert index.add().added == 1
    assert names(index.status().failed) == ["broken.mp4"]


def test_odd_names_survive(index, tmp_path):
    odd = ['it\'s "x".jpg', "100%d\n.jpg", os.fsdecode(b"caf\xe9.jpg")]
    for seed, name in enumerate(odd):
        save_photo(tmp_path / "p" / name, seed)
    save_video(tmp_path / "p/v.mp4", [(picture(9), 1)]).rename(tmp_path / "p/http:海边 %03d.MP4")
    index.add([tmp_path / "p"])
    assert names(everything(index)) == sorted([*odd, "http:海边 %03d.MP4"])
    assert [index.forget(tmp_path / "p" / name) for name in odd] == [1, 1, 1]


def test_vectors_of_another_model_are_never_mixed_in(index, photos, tmp_path):
    index.add([photos])
    other = crossview.Index(model=tiny_checkpoint(tmp_path / "other", "siglip", seed=1))
    for attempt in (other.add, lambda: other.search("a dog")):
        with pytest.raises(crossview.CrossviewError, match="was made with"):
            attempt()
    assert names(everything(crossview.Index())) == ALL  # with its own model, unasked


def test_a_newer_format_and_a_foreign_folder_are_refused(index, photos, tiny_model):
    with pytest.raises(crossview.UsageError, match="holds other files"):
        crossview.Index(photos, tiny_model).add([photos])
    index.add([photos])
    file = index.folder / "index.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 3}))
    with pytest.raises(crossview.CrossviewError, match="format 3"):
        crossview.Index()
