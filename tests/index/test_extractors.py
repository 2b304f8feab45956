"""An extractor that is defined here is scanned, resumed, forgotten and checked like our own."""

import shutil

import pyarrow as pa
import pytest
from damaging import zero

import crossview
from crossview.errors import UnreadableError
from crossview.index.extract import registry
from crossview.index.extract.extractor import FileExtractor, FrameExtractor


class FileSizes(FileExtractor):
    """Notes the size of each photo.

    The `read_files` fixture gives it the lists `read_files` and `unreadable_names`.
    """

    name = "sizes"
    kinds = ("photo",)
    version = "1"
    schema = pa.schema({"content": pa.string(), "note": pa.string()})

    def extract(self, file):
        self.read_files.append(file.path.name)
        if file.path.name in self.unreadable_names:
            raise UnreadableError(file.path, "it has no size")
        note = f"the size of {file.path.name} is {file.path.stat().st_size}"
        yield [{"content": file.content, "note": note}]


class ThumbnailSizes(FrameExtractor):
    """Notes the size of each frame's thumbnail."""

    name = "thumbnail_sizes"
    schema = pa.schema({"content": pa.string(), "size": pa.int64()})

    def rows_for_frame(self, frame, kind, is_last):
        return [{"content": frame.content, "size": len(frame.thumbnail)}]


@pytest.fixture
def read_files(monkeypatch):
    """Register the toy extractor, and return the names of the files that it is given."""
    monkeypatch.setattr(FileSizes, "read_files", [], raising=False)
    monkeypatch.setattr(FileSizes, "unreadable_names", [], raising=False)
    registry.LATE_EXTRACTORS.append(FileSizes)
    yield FileSizes.read_files
    registry.LATE_EXTRACTORS.remove(FileSizes)


def notes(index, table="sizes_1"):
    """Return the sorted notes that the toy extractor has stored."""
    return sorted(index.store.read(table)["note"].to_pylist())


def holds(index, text):
    """Tell whether any file of the index holds this text."""
    files = [file for file in index.folder.rglob("*") if file.is_file()]
    return any(text.encode() in file.read_bytes() for file in files)


def test_each_content_is_extracted_once(index, photos, read_files):
    shutil.copy(photos / "a.jpg", photos / "copy.jpg")
    index.add([photos])
    assert len(notes(index)) == 4

    (photos / "b.JPG").rename(photos / "moved.jpg")
    index.add()
    assert len(read_files) == 4


def test_it_fills_in_an_existing_index_and_nothing_is_encoded_again(index, photos, request):
    index.add([photos])
    request.getfixturevalue("read_files")
    assert index.add().encoded == 0
    assert len(notes(index)) == 4


def test_an_interrupted_scan_goes_on_where_it_stopped(index, photos, read_files):
    def stop_after_two(done, total):
        if len(read_files) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index.add([photos], watcher=stop_after_two)
    assert len(notes(index)) == 2

    index.add()
    assert sorted(read_files) == ["a.jpg", "b.JPG", "c.png", "d.webp"]
    assert len(notes(index)) == 4


def test_a_new_version_reads_the_files_again(index, photos, read_files, monkeypatch):
    index.add([photos])
    monkeypatch.setattr(FileSizes, "version", "2")
    index.add()
    assert notes(index, "sizes_2") == notes(index, "sizes_1")


def test_a_file_that_it_cannot_read_is_reported_and_tried_again(index, photos, read_files):
    FileSizes.unreadable_names.append("a.jpg")
    (failure,) = index.add([photos]).failed
    assert failure.path == photos / "a.jpg"
    assert failure.cause == "it has no size"

    FileSizes.unreadable_names.clear()
    assert index.add().failed == []
    assert len(notes(index)) == 4


def test_forget_erases_its_rows_even_if_it_is_no_longer_registered(index, photos, read_files):
    index.add([photos])
    assert holds(index, "the size of a.jpg")

    registry.LATE_EXTRACTORS.remove(FileSizes)
    index.forget(photos / "a.jpg")
    registry.LATE_EXTRACTORS.append(FileSizes)
    assert not holds(index, "the size of a.jpg")
    assert len(notes(index)) == 3


def test_doctor_finds_damage_to_its_table_and_repair_mends_it(index, photos, read_files):
    index.add([photos])
    expected = notes(index)
    assert crossview.diagnose(index.folder).problems == []

    (data_file,) = index.folder.glob("sizes_1.lance/data/*")
    zero(data_file)
    assert "sizes_1.lance" in crossview.diagnose(index.folder).problems[0]

    assert index.repair().encoded == 0
    assert notes(index) == expected
    assert crossview.diagnose(index.folder).problems == []


def test_a_frame_extractor_sees_the_frames_of_a_scan(index, photos, monkeypatch):
    extractors = [ThumbnailSizes, *registry.FRAME_EXTRACTORS]
    monkeypatch.setattr(registry, "FRAME_EXTRACTORS", extractors)
    index.add([photos])
    sizes = index.store.read("thumbnail_sizes")["size"].to_pylist()
    thumbnails = index.thumbnails(index.browse())
    assert sorted(sizes) == sorted(len(thumbnail) for thumbnail in thumbnails)
