"""What a scan has to keep, report or make up for when an earlier one could not finish its work."""

import os
import sys

import pytest
from samples import picture, save_video

import crossview


@pytest.mark.parametrize("table", ["contents", "previews"])
def test_repeated_rows_repaired_while_the_drive_is_away_return_with_it(index, photos, table):
    index.add([photos])
    with index.store.writing():
        index.store.append(table, index.store.read(table).to_pylist()[:1])
    away = photos.rename(photos.with_name("away"))
    index.repair()

    away.rename(photos)
    assert index.add().encoded == 1
    assert crossview.diagnose(index.folder).problems == []
    assert len(index.browse()) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_faulty_subtitles_are_reported_even_if_their_name_is_not_utf_8(index, tmp_path):
    film = save_video(tmp_path / "films/film.mp4", [(picture(0), 2)])
    film = film.rename(film.with_name(os.fsdecode(b"caf\xe9.mp4")))
    film.with_suffix(".srt").write_text("these are no subtitles")
    report = index.add([film.parent])
    assert [failure.path.name for failure in report.failed] == ["caf?.srt"]
