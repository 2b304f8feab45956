"""What was forgotten stays out of the results and off the disk, whatever happens to the files."""

import cProfile
import os
import pstats
import shutil
from pathlib import Path

import numpy as np
import pytest
from samples import names, save_photo

import crossview

OUTSIDE_TRIP = ["a.jpg", "b.JPG"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Give each test a cache of its own, since a forget erases from the cache too."""
    monkeypatch.setenv("CROSSVIEW_CACHE", str(tmp_path / "cache"))


def count_thumbnails(index):
    """Return how many thumbnails the index has stored."""
    return len(index.store.read("previews", ["content"]))


def test_a_file_that_moves_out_of_a_forgotten_folder_stays_out_and_a_copy_does_not(
    index, photos, run
):
    index.add([photos])
    index.forget(photos / "trip")
    (photos / "trip/c.png").rename(photos / "moved.png")
    save_photo(photos / "trip/c.png", 9)
    shutil.copy(photos / "trip/d.webp", photos / "copy.webp")
    assert "forgotten under another name" in run("index").err
    assert names(index.browse()) == [*OUTSIDE_TRIP, "copy.webp"]
    assert count_thumbnails(index) == 3


def test_a_file_that_a_forgotten_one_overwrites_leaves_the_results(index, photos):
    index.add([photos])
    index.forget(photos / "a.jpg")
    (photos / "a.jpg").replace(photos / "b.JPG")

    report = index.add()
    assert report.removed == 1
    assert report.forgotten == [photos / "b.JPG"]
    assert sorted(hit.path.name for hit in index.browse()) == ["c.png", "d.webp"]


def test_a_deleted_copy_does_not_keep_the_thumbnail(index, photos):
    copy = shutil.copy(photos / "a.jpg", photos / "copy.jpg")
    index.add([photos])
    copy.unlink()
    index.add()
    index.forget(photos / "a.jpg")
    assert count_thumbnails(index) == 3


def test_a_file_that_was_moved_into_the_folder_since_the_last_scan(index, photos):
    index.add([photos])
    (photos / "a.jpg").rename(photos / "trip/a.jpg")
    index.forget(photos / "trip")
    assert names(index.browse()) == ["b.JPG"]
    assert count_thumbnails(index) == 1


def test_a_forgotten_root_stays_out_of_the_folder_above(index, photos):
    index.add([photos / "trip"])
    index.forget(photos / "trip")
    index.add([photos])
    assert names(index.browse()) == OUTSIDE_TRIP
    assert index.add([photos / "trip"]).added == 2


def test_a_drive_that_came_back_under_another_path(index, photos, tmp_path):
    index.add([photos])
    back = shutil.copytree(photos, tmp_path / "back")
    shutil.rmtree(photos)
    index.add([back])
    index.forget(back / "trip")
    assert names(index.browse()) == OUTSIDE_TRIP
    assert count_thumbnails(index) == 2


@pytest.mark.parametrize("first_added", ["", "trip", "trip/c.png"])
@pytest.mark.parametrize(
    "order", [["trip/c.png", "trip"], ["trip", "trip/c.png"], ["trip/c.png", "", "trip"]]
)
def test_a_forgotten_photo_stays_out_when_its_folder_is_taken_back(
    index, photos, first_added, order
):
    index.add([photos / first_added])
    for relative in order:
        index.forget(photos / relative)
    index.add([photos / "trip"])
    assert names(index.browse(under=photos / "trip")) == ["d.webp"]
    index.add([photos])
    assert names(index.browse()) == [*OUTSIDE_TRIP, "d.webp"]
    assert index.add([photos / "trip/c.png"]).added == 1


def test_a_root_that_was_forgotten_while_offline_stays_out(index, photos, tmp_path):
    index.add([photos / "trip"])
    index.forget(photos / "trip/c.png")
    (photos / "trip").rename(tmp_path / "away")
    index.forget(photos / "trip")
    (tmp_path / "away").rename(photos / "trip")
    index.add([photos])
    assert names(index.browse()) == OUTSIDE_TRIP
    index.add([photos / "trip"])
    assert names(index.browse()) == [*OUTSIDE_TRIP, "d.webp"]


def test_a_parent_that_is_added_while_the_root_is_offline_keeps_its_rules(index, photos, tmp_path):
    index.add([photos / "trip"])
    index.forget(photos / "trip/c.png")
    (photos / "trip").rename(tmp_path / "away")
    index.add([photos])
    (tmp_path / "away").rename(photos / "trip")
    save_photo(photos / "trip/c.png", 9)  # so that only its path can keep it out
    index.add()
    assert "c.png" not in names(index.browse())


@pytest.mark.parametrize("forgotten", [["trip"], ["trip/c.png", "trip"]])
def test_files_of_a_forgotten_root_stay_out_of_another(index, photos, tmp_path, forgotten):
    other = save_photo(tmp_path / "other/e.jpg", 9).parent
    index.add([photos / "trip", other])
    for relative in forgotten:
        index.forget(photos / relative)
    (photos / "trip/c.png").rename(other / "moved.png")
    assert index.add([other]).forgotten == [other / "moved.png"]
    assert names(index.browse()) == ["e.jpg"]


def move_to_another_drive(source, target):
    """Move a folder so that each of its files gets a new inode."""
    shutil.copytree(source, target)
    shutil.rmtree(source)


@pytest.mark.parametrize("move", [shutil.move, move_to_another_drive])
@pytest.mark.parametrize(
    ("root", "scanned_between"), [("", False), ("", True), ("trip", False), ("trip", True)]
)
def test_a_renamed_forgotten_folder_is_taken_back_by_naming_it(
    index, photos, move, root, scanned_between
):
    index.add([photos / root])
    index.forget(photos / "trip/c.png")
    index.forget(photos / "trip")
    (photos / "all").mkdir()
    move(photos / "trip", photos / "all/holiday")
    if scanned_between:
        index.add([photos, photos / "all"])
        assert names(index.browse()) == OUTSIDE_TRIP
    index.add([photos / "all/holiday"])
    assert names(index.browse(under=photos / "all")) == ["d.webp"]


def test_a_moved_forgotten_file_is_taken_back_by_naming_it_once(index, photos):
    index.add([photos])
    index.forget(photos / "trip")
    moved = (photos / "trip/c.png").rename(photos / "moved.png")
    assert index.add([moved]).added == 1


def test_a_file_that_was_edited_since_the_last_scan_is_followed_too(index, photos):
    index.add([photos])
    save_photo(photos / "trip/c.png", 9)
    index.forget(photos / "trip")
    (photos / "trip/c.png").rename(photos / "moved.png")
    index.add()
    assert names(index.browse()) == OUTSIDE_TRIP


@pytest.mark.parametrize(
    ("added", "forgotten"),
    [("trip", "trip/c.png"), ("trip", "trip"), ("trip/c.png", "trip/c.png"), ("a.jpg", "a.jpg")],
)
def test_adding_a_parent_names_what_stays_out(index, photos, run, added, forgotten):
    index.add([photos / added])
    index.forget(photos / forgotten)
    outcome = run("index", photos, "--json")
    assert outcome.lines[0]["forgotten"] == [str(photos / forgotten)]
    assert outcome.err.count(f"{photos / forgotten} was forgotten") == 1
    assert index.add([photos]).forgotten == []


def stop_forgetting_at_the_first_erasure(index, path, monkeypatch):
    """Start to forget a path, and press Ctrl-C just before its entries are dropped."""

    def kill(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(index.store), "drop_entries", kill)
        index.forget(path)


@pytest.mark.parametrize("root", ["", "trip"])
def test_a_forget_that_is_cut_short_does_not_depend_on_its_note(index, photos, monkeypatch, root):
    index.add([photos / root])
    stop_forgetting_at_the_first_erasure(index, photos / "trip", monkeypatch)
    (index.folder / "forgetting.json").unlink()
    index.add([photos])
    assert names(index.browse()) == OUTSIDE_TRIP


@pytest.mark.parametrize("damage", [b"", b"\0" * 40, b'["/pho', b"[1]"])
def test_a_damaged_note_of_a_forget_is_told_of(index, photos, monkeypatch, damage):
    index.add([photos])
    stop_forgetting_at_the_first_erasure(index, photos / "trip", monkeypatch)
    (index.folder / "forgetting.json").write_bytes(damage)
    with pytest.raises(crossview.CrossviewError, match="run your last forget again"):
        index.add()
    assert count_thumbnails(index) == 2
    assert index.add().unchanged == 2


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_a_forget_survives_the_loss_of_the_places_and_a_repair(
    index, photos, monkeypatch, run, is_cut_short
):
    index.add([photos])
    if is_cut_short:
        stop_forgetting_at_the_first_erasure(index, photos / "trip", monkeypatch)
    else:
        index.forget(photos / "trip")
    shutil.rmtree(index.folder / "places.lance")
    assert run("doctor", "--repair").code == 0
    repaired = crossview.Index()
    assert names(repaired.browse()) == OUTSIDE_TRIP
    assert count_thumbnails(repaired) == 2


def is_cached(vector):
    """Tell whether any file of cached features holds this unit vector, at any length."""
    features = Path(os.environ["CROSSVIEW_CACHE"]) / "features"
    return any(holds_vector(file.read_bytes(), vector) for file in features.glob("*.sqlite*"))


def holds_vector(data, vector):
    """Tell whether the bytes, read as float32 from any offset, point the way that a vector does."""
    if len(data) <= 1000:  # too short to hold a page of a database
        return False
    for offset in range(4):
        values = np.frombuffer(data, np.float32, count=(len(data) - offset) // 4, offset=offset)
        windows = np.lib.stride_tricks.sliding_window_view(values, len(vector))
        with np.errstate(all="ignore"):  # most of the bytes are not numbers at all
            cosines = windows @ vector / np.linalg.norm(windows, axis=1)
        if np.any((cosines > 0.9999) & (cosines < 1.001)):
            return True
    return False


@pytest.mark.parametrize("has_index", [False, True])
def test_a_file_that_was_only_classified_loses_its_cached_features(
    index, photos, tiny_model, run, has_index
):
    if has_index:
        index.add([photos / "trip"])
    run("classify", photos / "a.jpg", "--labels", "red,blue", "--model", tiny_model)
    vector = crossview.load_model(tiny_model).encode_images([photos / "a.jpg"])[0]
    assert is_cached(vector)
    run("forget", photos / "a.jpg")
    assert not is_cached(vector)


def test_classify_passes_over_what_was_forgotten_unless_it_is_named(index, photos):
    def classified(path):
        predictions = crossview.classify(path, ["red", "blue"]).predictions
        return sorted(prediction.path.name for prediction in predictions)

    index.add([photos])
    index.forget(photos / "a.jpg", photos / "trip")
    assert classified(photos) == ["b.JPG"]
    assert classified(photos / "a.jpg") == ["a.jpg"]


def calls_made_by(work):
    """Count the Python calls, which unlike time do not depend on the machine's load."""
    profile = cProfile.Profile()
    profile.runcall(work)
    return pstats.Stats(profile).total_calls


def make_copies(photo, top, count, in_one_folder):
    """Copy a photo many times below `top`, and return the copies' paths."""
    copies = []
    for number in range(count):
        name = f"{number}.jpg" if in_one_folder else f"{number}/a.jpg"
        copy = top / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, copy)
        copies.append(copy)
    return copies


@pytest.mark.parametrize(
    "named", ["files", "folders", "files of one folder", "folders of one root"]
)
def test_adding_many_paths_takes_linear_work(tiny_model, tmp_path, named):
    encoder = crossview.load_model(tiny_model)
    photo = save_photo(tmp_path / "one.jpg", 1)

    def calls_to_add(count):
        top = tmp_path / str(count)
        paths = make_copies(photo, top, count, in_one_folder=named == "files of one folder")
        if named.startswith("folders"):
            paths = [file.parent for file in paths]
        index = crossview.Index(tmp_path / f"index of {count}", encoder)
        first_root = top if named == "folders of one root" else photo
        index.add([first_root])

        def add_twice():
            index.add(paths)
            index.add(paths)

        return calls_made_by(add_twice)

    calls_to_add(1)  # this does the imports, so that they are not counted below
    calls_for_100 = calls_to_add(100)
    calls_for_200 = calls_to_add(200)
    calls_for_400 = calls_to_add(400)
    # The factor is 2 for linear work, and 4 for quadratic work.
    assert calls_for_400 - calls_for_200 < 2.2 * (calls_for_200 - calls_for_100)


@pytest.mark.parametrize(
    ("leaves", "told"),
    [
        ("nothing", "is missing"),
        ("an empty folder", "files were deleted"),
        ("another drive", "holds other files"),
    ],
)
def test_an_offline_folder_is_described_by_what_is_in_its_place(
    index, photos, tmp_path, run, leaves, told
):
    index.add([photos])
    photos.rename(tmp_path / "away")
    if leaves != "nothing":
        photos.mkdir()
    if leaves == "another drive":
        save_photo(photos / "other.jpg", 9)
    assert told in run("index").err
    assert told in run("status").out
