"""Marks stay with a file whose metadata was edited, and do not pass to another picture."""

import shutil

import av
import pytest
from PIL import ExifTags, Image, ImageDraw, PngImagePlugin
from samples import picture, read_lines, save_photo, save_video, write_rows

import crossview
from crossview.data.manifests import read_rows
from crossview.index.ingest.scan import Scan

# These are the markers of two kinds of segment in a JPEG file.
COMMENT_MARKER = b"\xff\xfe"
METADATA_MARKER = b"\xff\xe1"  # for EXIF and for XMP


def add_segment(jpeg, marker, payload):
    """Insert a segment after the two bytes that open a JPEG file, and leave the pixels alone."""
    data = jpeg.read_bytes()
    length = len(payload) + 2  # it counts its own two bytes
    segment = marker + length.to_bytes(2) + payload
    jpeg.write_bytes(data[:2] + segment + data[2:])


def add_comment(jpeg):
    """Give a JPEG file a comment."""
    add_segment(jpeg, COMMENT_MARKER, b"a comment")


def add_xmp(jpeg):
    """Give a JPEG file an empty XMP packet."""
    packet = b"http://ns.adobe.com/xap/1.0/\0<x:xmpmeta xmlns:x='adobe:ns:meta/'/>"
    add_segment(jpeg, METADATA_MARKER, packet)


def turn_by_exif(jpeg):
    """Give a JPEG file the tag that tells viewers to turn it by a quarter."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    add_segment(jpeg, METADATA_MARKER, exif.tobytes())


def compress_again_with_exif(jpeg):
    """Save a JPEG file again with an artist's name, which changes its pixels a little."""
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "me"
    Image.open(jpeg).copy().save(jpeg, exif=exif, quality=90)


def add_png_text(png):
    """Save a PNG file again with a title."""
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "mine")
    Image.open(png).copy().save(png, pnginfo=text)


def mark(index, path):
    """Index the folder of this file, and mark the file as right for "mine"."""
    index.add([path.parent])
    index.marks.put(index.browse(under=path)[0], "mine")


def marked_names(index):
    """Return the sorted names of the files that are marked as right for "mine"."""
    return sorted(hit.path.name for hit in index.search("mine") if hit.marked)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("a.jpg", add_comment),
        ("a.jpg", turn_by_exif),
        ("a.jpg", compress_again_with_exif),
        ("trip/c.png", add_png_text),
    ],
)
def test_a_mark_follows_a_metadata_edit(index, photos, name, edit):
    path = photos / name
    mark(index, path)
    (row,) = read_lines(index.marks.file)
    write_rows(index.marks.file, [row | {"note": "kept"}])
    edit(path)
    index.add()
    assert marked_names(index) == [path.name]
    rows = read_lines(index.marks.file)
    new_id = index.search("mine")[0].content_id
    assert rows == [row | {"note": "kept", "content_id": new_id}]


def test_a_mark_follows_two_edits_and_a_move_and_can_be_trained_on(index, photos):
    mark(index, photos / "a.jpg")
    add_comment(photos / "a.jpg")
    index.add()
    add_xmp(photos / "a.jpg")
    moved = (photos / "a.jpg").rename(photos / "trip/renamed.jpg")
    save_photo(photos / "a.jpg", 20)
    index.add()
    assert marked_names(index) == ["renamed.jpg"]
    training_rows = read_rows(index.marks.file, locate=index.locate)
    assert [row.media for row in training_rows] == [moved]


@pytest.mark.parametrize("edited", ["a.jpg", "copy.jpg"])
def test_both_copies_keep_the_mark_until_one_is_unmarked(index, photos, edited):
    shutil.copy(photos / "a.jpg", photos / "copy.jpg")
    mark(index, photos / "a.jpg")
    add_comment(photos / edited)
    index.add()
    assert marked_names(index) == ["a.jpg", "copy.jpg"]

    edited_hit = index.browse(under=photos / edited)[0]
    index.marks.remove(edited_hit.content_id, "mine")
    index.add([save_photo(photos / "new.jpg", 20)])
    assert marked_names(index) == sorted({"a.jpg", "copy.jpg"} - {edited})


def test_another_picture_under_the_same_name_is_not_marked(index, photos):
    mark(index, photos / "a.jpg")
    written = index.marks.file.read_bytes()
    nearly_the_same = picture(0)
    ImageDraw.Draw(nearly_the_same).rectangle((40, 20, 50, 30), "white")
    for other in (picture(20), nearly_the_same):
        other.save(photos / "a.jpg")
        index.add()
        assert marked_names(index) == []
    assert index.marks.file.read_bytes() == written


def copy_with_a_title(video, target):
    """Copy a video's packets as they are into a new file that has a title."""
    with av.open(video) as source, av.open(target, "w") as tagged:
        tagged.metadata["title"] = "a title"
        stream = tagged.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                tagged.mux(packet)


def test_a_mark_follows_a_video_whose_tags_were_edited(index, tmp_path):
    video = save_video(tmp_path / "v/a.mp4", [(picture(1), 4), (picture(2), 4)])
    save_video(tmp_path / "v/other.mp4", [(picture(1), 4), (picture(3), 4)])
    mark(index, video)
    copy_with_a_title(video, tmp_path / "v/tagged.mp4")
    video.unlink()
    index.add()
    assert marked_names(index) == ["tagged.mp4"]


@pytest.mark.parametrize("next_writer", ["add", "forget"])
def test_the_next_writer_makes_up_for_one_that_stopped_after_its_scan(
    index, photos, monkeypatch, next_writer
):
    mark(index, photos / "a.jpg")
    add_comment(photos / "a.jpg")
    run = Scan.run

    def run_and_stop(scan, targets):
        run(scan, targets)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Scan, "run", run_and_stop)
        index.add()
    write = getattr(crossview.Index(), next_writer)
    write(photos / "b.JPG")
    assert marked_names(index) == ["a.jpg"]
