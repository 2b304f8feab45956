"""A scan that is stopped keeps what it has done, and the next one completes it."""

import signal
import time

import pytest
from samples import picture, save_photo, save_video

import crossview
from crossview.index.ingest import intake
from crossview.index.store.store import Store


class Killed(BaseException):
    """Stands for the death of the process, so `except Exception` does not catch it."""


def stored_rows(index):
    """Return every row that describes content, by table, so that one lost or doubled shows."""
    vectors_table = f"vectors_{index.status().fingerprint}"
    columns_by_table = {
        "contents": ["content"],
        "previews": ["content", "time_s"],
        vectors_table: ["content", "time_s", "last"],
    }
    rows_by_table = {}
    for table, columns in columns_by_table.items():
        rows = index.store.read(table, columns).to_pylist()
        rows_by_table[table] = sorted(tuple(row.values()) for row in rows)
    return rows_by_table


@pytest.mark.parametrize("writes", [0, 1, 2, 3, 20, 45])
def test_a_scan_that_dies_between_two_writes_resumes_to_the_same_index(
    index, photos, tmp_path, monkeypatch, writes
):
    save_video(photos / "long.mp4", [(picture(seed), 2) for seed in range(50)], fps=2)
    whole = crossview.Index(tmp_path / "whole", index.encoder)
    whole.add([photos])

    append = Store.append
    writes_left = writes

    def dying_append(store, table, rows):
        nonlocal writes_left
        if rows:
            if writes_left == 0:
                raise Killed
            writes_left -= 1
        append(store, table, rows)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Store, "append", dying_append)
        patch.setattr(intake, "FIRST_SAVE_S", 0)
        patch.setattr(intake, "SAVE_EVERY_S", 0)
        index.add([photos])
    assert len(crossview.Index().search("anything")) < 5
    crossview.Index().add()
    assert stored_rows(index) == stored_rows(whole)
    assert len(index.search("anything")) == 5


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_leaves_an_index_that_answers_and_resumes(
    command, tiny_model, tmp_path, how
):
    for seed in range(1500):
        save_photo(tmp_path / f"many/{seed}.jpg", seed)
    process = command("index", tmp_path / "many", "--model", tiny_model)
    while not (tmp_path / "index/index.json").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    with pytest.raises(crossview.CrossviewError, match="Another crossview is writing"):
        crossview.Index().add()
    process.send_signal(how)
    _, errors = process.communicate()
    assert "Traceback" not in errors
    if how == signal.SIGINT:
        assert "Stopped" in errors
    else:
        assert "Stopped" not in errors

    index = crossview.Index()
    kept = len(index.search("anything", k=2000))
    assert index.add().encoded == 1500 - kept
    assert index.status().photos == 1500


def test_ctrl_c_keeps_what_was_encoded(index, tmp_path, monkeypatch):
    for seed in range(80):
        save_photo(tmp_path / f"many/{seed}.jpg", seed)
    encode = index.encoder.image_features
    batches_left = 2

    def interrupted(*arguments):
        nonlocal batches_left
        if batches_left == 0:
            raise KeyboardInterrupt
        batches_left -= 1
        return encode(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(index.encoder, "image_features", interrupted)
        index.add([tmp_path / "many"])
    kept = 80 - index.add().encoded
    assert kept >= 60
