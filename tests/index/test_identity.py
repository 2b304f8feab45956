"""Large videos whose samples agree, here called twins, are told apart by all their bytes."""

import os
import shutil

import numpy as np
import pytest
from samples import names, picture, save_photo, save_video
from twins import SIZE, save_twin

import crossview
from crossview.evaluation.items import Items
from crossview.index.ingest import identity
from crossview.index.ingest.frame_writer import FrameWriter
from crossview.media.files import content_id, sampled_id


@pytest.fixture
def folder(tmp_path):
    """Return a folder for videos. It holds a photo, so it never looks like an unplugged drive."""
    return save_photo(tmp_path / "videos/photo.jpg", 0).parent


@pytest.fixture
def read_whole(monkeypatch):
    """Return a list that gains a file's name each time a scan waits for its checksum."""
    read_names = []
    whole_checksum = identity.whole_checksum

    def note_and_read(path):
        read_names.append(path.name)
        return whole_checksum(path)

    monkeypatch.setattr(identity, "whole_checksum", note_and_read)
    return read_names


def counts(report):
    """Return the fields of a scan's report that are not zero or empty."""
    return {key: value for key, value in vars(report).items() if value}


def videos(index):
    """Return the names of the files of each distinct video, all sorted."""
    groups = []
    for hit in index.browse(kind="video"):
        groups.append(sorted(path.name for path in (hit.path, *hit.copies)))
    return sorted(groups)


def showing(index, seed):
    """Return the names of the videos for which the index holds the picture of this seed."""
    still = picture(seed, SIZE)
    matches = []
    for hit in index.search(like=still, kind="video", rerank=False):
        best_score = max(moment.score for moment in index.curve(hit, like=still))
        if best_score > 0.999:
            matches.append(hit)
    return names(matches)


def edit_in_place(path, seed):
    """Give a video the bytes of the twin of this seed, and put its modification time back."""
    before = path.stat()
    twin = save_twin(path.parent.parent / "edited.avi", seed)
    with path.open("r+b") as file:
        file.write(twin.read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def drop_checksums(index):
    """Leave the entries without checksums, as format 1 had them."""
    with index.store.writing():
        index.store.put_entries([entry._replace(checksum=None) for entry in index.store.entries()])


def index_as_copies(index, folder):
    """Make what format 1 made of twins: one id, with the vectors of a.avi."""
    shutil.copy2(save_twin(folder / "a.avi", 1), folder / "b.avi")
    index.add([folder])
    edit_in_place(folder / "b.avi", 2)
    changed_at = (folder / "b.avi").stat().st_ctime_ns
    with index.store.writing():
        (entry,) = [entry for entry in index.store.entries() if entry.relative == "b.avi"]
        index.store.put_entries([entry._replace(ctime_ns=changed_at)])  # this hides the edit
    drop_checksums(index)


@pytest.mark.parametrize("together", [True, False])
def test_twins_are_two_videos_and_their_copies_are_not(index, folder, together):
    original = save_twin(folder / "a.avi", 1)
    if not together:
        index.add([folder])
    twin = save_twin(folder / "b.avi", 2)
    os.utime(twin, ns=(0, original.stat().st_mtime_ns))
    shutil.copy(original, folder / "a2.avi")
    shutil.copy(twin, folder / "b2.avi")
    index.add([folder])
    assert videos(index) == [["a.avi", "a2.avi"], ["b.avi", "b2.avi"]]
    assert showing(index, 2) == ["b.avi"]
    assert counts(index.add()) == {"unchanged": 5}


@pytest.mark.parametrize("has_checksum", [True, False])
def test_an_edit_between_the_samples_is_seen(index, folder, has_checksum):
    video = save_twin(folder / "a.avi", 1)
    index.add([folder])
    if not has_checksum:
        drop_checksums(index)
    for seed in (2, 3):
        edit_in_place(video, seed)
        assert counts(index.add()) == {"added": 1, "encoded": 1, "unchanged": 1}
        assert showing(index, seed) == ["a.avi"]


def test_an_edit_is_seen_when_the_file_has_also_moved(index, folder):
    video = save_twin(folder / "old/a.avi", 1)
    index.add([folder])
    edit_in_place(video, 2)
    (folder / "edited.avi").unlink()
    (folder / "old").rename(folder / "new")
    index.add()
    assert showing(index, 2) == ["a.avi"]


@pytest.mark.parametrize("has_checksum", [True, False])
def test_a_twin_does_not_get_the_vectors_of_a_deleted_video(index, folder, has_checksum):
    video = save_twin(folder / "a.avi", 1)
    index.add([folder])
    if not has_checksum:
        drop_checksums(index)
    video.unlink()
    index.add()
    save_twin(folder / "b.avi", 2)
    index.add()
    assert showing(index, 2) == ["b.avi"]


def test_a_first_scan_and_a_renamed_folder_wait_for_no_checksum(index, folder, read_whole):
    save_twin(folder / "old/a.avi", 1)
    index.add([folder])
    (folder / "old").rename(folder / "new")
    assert counts(index.add()) == {"moved": 1, "unchanged": 1}
    assert read_whole == []


def test_touches_renames_and_moves_between_drives_encode_nothing(index, folder):
    for seed, name in enumerate(["a.avi", "b.avi"], start=1):
        save_twin(folder / name, seed)
        index.add([folder])
    os.utime(folder / "a.avi", (5, 5))
    (folder / "b.avi").rename(folder / "c.avi")
    assert counts(index.add()) == {"moved": 1, "unchanged": 2}
    for name in ("a.avi", "c.avi"):
        shutil.copy(folder / name, folder / f"moved {name}")
        (folder / name).unlink()
    assert counts(index.add()) == {"moved": 2, "unchanged": 1}
    assert showing(index, 2) == ["moved c.avi"]


def test_a_copy_of_an_offline_video_encodes_nothing(index, folder, tmp_path):
    save_twin(folder / "a.avi", 1)
    index.add([folder])
    folder.rename(tmp_path / "away")
    copy = shutil.copy(tmp_path / "away/a.avi", tmp_path / "copy.avi")
    assert index.add([copy]).encoded == 0


def test_copies_without_checksums_are_compared_once_and_keep_their_id(index, folder, read_whole):
    shutil.copy(save_twin(folder / "a.avi", 1), folder / "b.avi")
    index.add([folder])
    before = index.browse(kind="video")[0].content_id
    drop_checksums(index)
    read_whole.clear()
    assert counts(index.add()) == {"unchanged": 3}
    assert counts(index.add()) == {"unchanged": 3}
    assert sorted(read_whole) == ["a.avi", "b.avi"]
    assert index.browse(kind="video")[0].content_id == before


def test_a_video_without_a_checksum_moves_and_is_copied_without_encoding(index, folder, tmp_path):
    save_twin(folder / "a.avi", 1)
    index.add([folder])
    drop_checksums(index)
    (folder / "a.avi").rename(folder / "b.avi")
    assert counts(index.add()) == {"moved": 1, "unchanged": 1}
    moved = shutil.copytree(folder, tmp_path / "other drive")
    shutil.rmtree(folder)
    assert index.add([moved]).encoded == 0
    copy = shutil.copy(moved / "b.avi", tmp_path / "copy.avi")
    assert counts(index.add([copy])) == {"added": 1}


@pytest.mark.parametrize("scanned", ["all", "one of them", "a copy of the folder"])
def test_twins_that_were_stored_under_one_id_are_pulled_apart(index, folder, tmp_path, scanned):
    index_as_copies(index, folder)
    if scanned == "a copy of the folder":
        copy = shutil.copytree(folder, tmp_path / "copy")
        shutil.rmtree(folder)
        index.add([copy])
        index.forget(folder)
    elif scanned == "one of them":
        index.add([folder / "a.avi"])
    else:
        index.add([folder])
    assert showing(index, 1) == ["a.avi"]
    assert showing(index, 2) == ["b.avi"]
    assert index.add().encoded == 0


def test_twins_that_are_pulled_apart_are_not_taken_for_a_forgotten_copy(index, folder):
    copy = save_twin(folder / "copy.avi", 1)
    index_as_copies(index, folder)
    index.forget(copy)
    copy.unlink()
    index.add()
    assert videos(index) == [["a.avi"], ["b.avi"]]


def stop_at_the_first_file(done, total):
    """Press Ctrl-C as soon as a scan has done one file. This is a watcher."""
    if done:
        raise KeyboardInterrupt


def test_pulling_twins_apart_survives_an_interruption(index, folder):
    index_as_copies(index, folder)
    with pytest.raises(KeyboardInterrupt):
        index.add(watcher=stop_at_the_first_file)
    assert index.add().encoded == 1
    assert showing(index, 1) == ["a.avi"]
    assert showing(index, 2) == ["b.avi"]


@pytest.mark.parametrize("is_edited", [False, True])
def test_the_frames_of_an_interrupted_video_go_only_to_that_video(
    index, tmp_path, monkeypatch, is_edited
):
    video = save_twin(tmp_path / "videos/a.avi", 1)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FrameWriter, "finish", interrupt)
        index.add([video.parent])
    if is_edited:
        edit_in_place(video, 2)
    assert counts(index.add()) == {"added": 1, "encoded": 1}
    shown_seed = 2 if is_edited else 1
    assert showing(index, shown_seed) == ["a.avi"]
    stored_id = index.browse()[0].content_id
    if is_edited:
        assert stored_id != sampled_id(video)
    else:
        assert stored_id == sampled_id(video)


@pytest.mark.parametrize(("forgotten", "kept"), [("a.avi", "b.avi"), ("b.avi", "a.avi")])
def test_a_forgotten_twin_stays_out_when_both_move(index, folder, forgotten, kept):
    for seed, name in enumerate(["a.avi", "b.avi"], start=1):
        save_twin(folder / "old" / name, seed)
        index.add([folder])
    index.forget(folder / "old" / forgotten)
    (folder / "old").rename(folder / "new")
    assert index.add().encoded == 0
    assert videos(index) == [[kept]]


def test_a_video_that_was_forgotten_without_a_checksum_stays_out_when_it_moves(index, folder):
    video = save_twin(folder / "a.avi", 1)
    index.add([folder])
    drop_checksums(index)
    index.forget(video)
    video.rename(folder / "b.avi")
    assert index.add().forgotten == [folder / "b.avi"]
    assert index.add([folder / "b.avi"]).encoded == 1


def test_a_new_twin_does_not_take_the_id_of_a_forgotten_video(index, folder):
    save_twin(folder / "a.avi", 1)
    index.add([folder])
    index.forget(folder / "a.avi")
    save_twin(folder / "b.avi", 2)
    index.add()
    (folder / "a.avi").rename(folder / "c.avi")
    index.add()
    assert videos(index) == [["b.avi"]]


def test_the_content_id_covers_the_bytes_that_samples_miss(tmp_path):
    video = save_twin(tmp_path / "videos/a.avi", 1)
    sampled = sampled_id(video)
    exact = content_id(video)
    edit_in_place(video, 2)
    assert sampled_id(video) == sampled
    assert content_id(video) != exact


def vectors_of(path, encoder, store=None):
    """Return the vectors that an evaluation uses for a file, taken from the store if it can be."""
    items = Items(encoder, store)
    items.add([path])
    return items[items.contents[path]].vectors


def test_cached_features_are_not_a_twins(tiny_model, folder):
    encoder = crossview.load_model(tiny_model)
    encoder.remember = True
    one = vectors_of(save_twin(folder / "a.avi", 1), encoder)
    other = vectors_of(save_twin(folder / "b.avi", 2), encoder)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize("has_checksum", [True, False])
def test_evaluation_takes_a_videos_vectors_from_the_index_and_never_a_twins(
    index, folder, tmp_path, has_checksum
):
    video = save_twin(folder / "a.avi", 1)
    index.add([folder])
    if not has_checksum:
        drop_checksums(index)
    table = f"vectors_{index.status().fingerprint}"
    video_rows = index.store.read(table, where="sampler IS NOT NULL")
    stored = np.array(video_rows["vector"].to_pylist())
    twin = save_twin(tmp_path / "b.avi", 2)
    assert np.array_equal(vectors_of(video, index.encoder, index.store), stored)
    assert not np.array_equal(vectors_of(twin, index.encoder, index.store), stored)


def test_evaluation_does_not_trust_an_id_that_twins_still_share(index, folder):
    index_as_copies(index, folder)
    twin = folder / "b.avi"
    with_the_index = vectors_of(twin, index.encoder, index.store)
    without_the_index = vectors_of(twin, index.encoder)
    assert np.array_equal(with_the_index, without_the_index)


@pytest.mark.parametrize(
    ("still", "labelled"), [("readable", "IMG_1.JPG"), ("broken", "IMG_1.MOV")]
)
def test_classify_lists_a_live_photo_once(tiny_model, tmp_path, still, labelled):
    tags = {"com.apple.quicktime.content.identifier": "0D1C2B3A-0000-4000-8000-000000000001"}
    save_video(tmp_path / "live/IMG_1.MOV", [(picture(1), 1)], tags=tags)
    save_photo(tmp_path / "live/IMG_1.JPG", 1)
    if still == "broken":
        (tmp_path / "live/IMG_1.JPG").write_bytes(b"no")
    result = crossview.classify(tmp_path / "live", ["red", "blue"], model=tiny_model)
    assert names(result.predictions) == [labelled]
