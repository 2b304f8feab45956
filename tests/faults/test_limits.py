"""Within each stated limit, memory is bounded. Past it, the refusal costs little memory or time."""

import json
import resource
import struct
import subprocess
import sys
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import psutil
import pytest
import tifffile
from mishaps import Command
from PIL import Image
from samples import picture
from untidy import save_png_that_claims

import crossview
from crossview import UsageError
from crossview.data import tables
from crossview.data.manifests import read_rows
from crossview.index.pipeline.decoders import decode
from crossview.index.pipeline.frames import Source
from crossview.media import photos as photo_reading

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="other systems do not enforce the caps"
)


def capped(begin):
    """Let a command use only 500 MB more than it does now, and 20 s of CPU time. Then begin it."""
    max_bytes = psutil.Process().memory_info().data + (500 << 20)
    resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    begin()


def run_capped(tmp_path, *arguments):
    """Run a command under those caps. Return its exit code and what it printed."""
    return Command(tmp_path / "log", *arguments, prelude=capped).wait()


def write_sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)


def write_huge_file(path):
    write_sparse_file(path, 50 << 30)


def write_one_endless_line(path):
    write_sparse_file(path, 900 << 20)


def write_too_many_lines(path):
    path.write_bytes(b"media,text\n" + b"a,b\n" * 1_600_000)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (write_huge_file, "larger than 1 GB"),
        (write_one_endless_line, "line 1: it is longer than 1,000,000 characters"),
        (write_too_many_lines, "more than 1,500,000 lines"),
    ],
)
def test_a_manifest(tmp_path, write, message):
    write(tmp_path / "rows.csv")
    code, printed = run_capped(tmp_path, "eval", tmp_path / "rows.csv")
    assert code == 2, printed
    assert message in printed


def test_labels_and_queries(tmp_path, photos):
    labels = tmp_path / "labels.txt"
    labels.write_text("\n".join(str(number) for number in range(50_001)))
    code, printed = run_capped(tmp_path, "classify", photos, "--labels", labels)
    assert code == 2, printed
    assert "to 50,000 labels" in printed

    code, printed = run_capped(tmp_path, "search", "a" * 5_000_000, "--in", photos)
    assert code == 2, printed
    assert "longer than 10,000 characters" in printed


def test_a_picture(tmp_path, index, photos):
    index.add([photos])
    bomb = save_png_that_claims(photos / "bomb.png", 60_000, 60_000)
    assert index.add().failed == [(bomb, "it has more than 300 megapixels")]

    code, printed = run_capped(tmp_path, "search", "--like", bomb)
    assert code == 1, printed
    assert "more than 300 megapixels" in printed


def test_a_format_that_is_decoded_whole_has_a_lower_limit(index, photos):
    bitmap = photos / "huge.bmp"
    picture(0).save(bitmap)
    data = bytearray(bitmap.read_bytes())
    data[18:26] = struct.pack("<ii", 16_000, 16_000)  # the width and the height in its header
    bitmap.write_bytes(data)
    (failure,) = index.add([photos]).failed
    assert "more than 210 megapixels" in failure.cause


def png_chunk(kind, data):
    length = struct.pack(">I", len(data))
    checksum = struct.pack(">I", zlib.crc32(kind + data))
    return length + kind + data + checksum


def save_red_png(path, side):
    """Compress it row by row, so that the test itself needs no memory."""
    compressor = zlib.compressobj(1)
    row = b"\0" + b"\xff\0\0\xff" * side  # no filter, and then opaque red pixels
    pixels = b"".join(compressor.compress(row) for _ in range(side)) + compressor.flush()
    header = struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0)  # RGBA of eight bits
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        file.write(png_chunk(b"IHDR", header))
        file.write(png_chunk(b"IDAT", pixels))
        file.write(png_chunk(b"IEND", b""))


def save_red_tiff(path, side):
    """Repeat one compressed strip, so that the test itself needs no memory."""
    strip_rows = 100
    red = np.uint16([65535, 0, 0])
    strip = zlib.compress(np.tile(red, strip_rows * side).tobytes())
    strips = iter([strip] * (side // strip_rows))
    tifffile.imwrite(
        path, strips, shape=(side, side, 3), dtype="u2", compression="zlib", rowsperstrip=strip_rows
    )


READ_AND_MEASURE = """
import pathlib, sys
from crossview.media.photos import read_photo
photo = read_photo(pathlib.Path(sys.argv[1]), 300)
print(photo.picture.getpixel((100, 100)))
status = pathlib.Path("/proc/self/status").read_text()
peak_kb = status.partition("VmHWM:")[2].split()[0]
print(peak_kb)
"""


@pytest.mark.parametrize(("name", "save"), [("a.png", save_red_png), ("a.tif", save_red_tiff)])
def test_a_huge_picture_is_held_only_once(tmp_path, name, save):
    side = 10_000
    save(tmp_path / name, side)
    command = [sys.executable, "-c", READ_AND_MEASURE, tmp_path / name]
    printed = subprocess.check_output(command, text=True)
    colour, peak_kb = printed.splitlines()
    assert colour == "(255, 0, 0)"
    bytes_per_pixel = int(peak_kb) * 1024 / side**2
    assert bytes_per_pixel < 6  # one copy takes four, and 300 megapixels have to fit in 2 GB


def test_decoders_take_turns_with_large_photos(tiny_model, tmp_path):
    """While this process has the turn, no decoder of its own may go ahead."""
    Image.new("L", (6000, 6000)).save(tmp_path / "large.png", compress_level=1)
    source = Source(tmp_path / "large.png", "content")
    config = crossview.load_model(tiny_model).model.image.config
    events = decode(source, config)
    with ThreadPoolExecutor(1) as pool:
        with photo_reading.one_large_photo:
            decoding = pool.submit(list, events)
            assert not wait([decoding], timeout=2).done
        last_event = decoding.result()[-1]
        assert last_event.outcome.width == 6000


def write_manifest(path, rows):
    """Write the rows in the format that the name asks for, and return the path."""
    if path.suffix == ".csv":
        header = ",".join(rows[0])
        lines = [",".join(row.values()) for row in rows]
        path.write_text("\n".join([header, *lines]))
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(json.dumps(row) for row in rows))
    else:
        path.write_text(json.dumps(rows))
    return path


def peak_bytes_of_reading(manifest):
    tracemalloc.start()
    try:
        read_rows(manifest)
        _, peak_bytes = tracemalloc.get_traced_memory()
        return peak_bytes
    finally:
        tracemalloc.stop()


def test_many_rows_take_a_few_hundred_bytes_each(photos):
    rows = [{"media": "a.jpg", "text": f"caption {number}"} for number in range(5000)]
    manifest = write_manifest(photos / "rows.csv", rows)
    assert peak_bytes_of_reading(manifest) < 600 * len(rows)


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "rows.json"])
def test_a_manifest_of_long_lines_is_never_held_whole(photos, name):
    rows = [{"media": "a.jpg", "text": "a dog", "notes": "x" * 900_000}] * 120
    manifest = write_manifest(photos / name, rows)
    assert peak_bytes_of_reading(manifest) < 0.75 * manifest.stat().st_size


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("MAX_ROWS", 9, "more than 9 rows"), ("MAX_HELD_BYTES", 10_000, "of memory")],
)
def test_rows_are_counted_and_weighed_whatever_the_layout(
    photos, monkeypatch, limit, value, message
):
    monkeypatch.setattr(tables, limit, value)
    rows = [{"media": "a.jpg", "text": "a dog " * 100}] * 10
    manifest = write_manifest(photos / "rows.json", rows)
    with pytest.raises(UsageError, match=message):
        read_rows(manifest)
