"""What a scan has to keep, report or make up for when an earlier one could not finish its work."""

import pytest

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
