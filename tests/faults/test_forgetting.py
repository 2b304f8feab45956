"""What was forgotten stays out of the results and off the disk, whatever happens to the files."""

import shutil

from samples import names, save_photo

OTHERS = ["a.jpg", "b.JPG"]


def stored(index):
    return len(index.store.read("previews", ["content"]))


def test_a_file_that_moves_out_of_a_forgotten_folder_stays_out_and_a_copy_does_not(index, photos, run):
    index.add([photos])
    index.forget(photos / "trip")
    (photos / "trip/c.png").rename(photos / "moved.png")
    save_photo(photos / "trip/c.png", 9)
    shutil.copy(photos / "trip/d.webp", photos / "copy.webp")
    assert "forgotten under another name" in run("index").err
    assert (names(index.browse()), stored(index)) == ([*OTHERS, "copy.webp"], 3)


def test_a_deleted_copy_does_not_keep_the_thumbnail(index, photos):
    copy = shutil.copy(photos / "a.jpg", photos / "copy.jpg")
    index.add([photos])
    copy.unlink()
    index.add()
    index.forget(photos / "a.jpg")
    assert stored(index) == 3


def test_a_file_that_was_moved_into_the_folder_since_the_last_scan(index, photos):
    index.add([photos])
    (photos / "a.jpg").rename(photos / "trip/a.jpg")
    index.forget(photos / "trip")
    assert (names(index.browse()), stored(index)) == (["b.JPG"], 1)


def test_a_forgotten_root_stays_out_of_the_folder_above(index, photos):
    index.add([photos / "trip"])
    index.forget(photos / "trip")
    index.add([photos])
    assert names(index.browse()) == OTHERS
    assert index.add([photos / "trip"]).added == 2


def test_a_drive_that_came_back_under_another_path(index, photos, tmp_path):
    index.add([photos])
    back = shutil.copytree(photos, tmp_path / "back")
    shutil.rmtree(photos)
    index.add([back])
    index.forget(back / "trip")
    assert (names(index.browse()), stored(index)) == (OTHERS, 2)
