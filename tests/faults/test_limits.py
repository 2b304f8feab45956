"""Within each stated limit, bounded memory. Past it, a refusal that costs little memory and time."""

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
    resource.setrlimit(
        resource.RLIMIT_DATA, (psutil.Process().memory_info().data + (500 << 20),) * 2
    )
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    begin()


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: sparse(path, 50 << 30), "larger than 1 GB"),
        (lambda path: sparse(path, 900 << 20), "line 1: it is longer than 1,000,000 characters"),
        (
            lambda path: path.write_bytes(b"media,text\n" + b"a,b\n" * 1_600_000),
            "more than 1,500,000 lines",
        ),
    ],
)
def test_a_manifest(tmp_path, write, message):
    write(tmp_path / "rows.csv")
    code, printed = Command(tmp_path / "log", "eval", tmp_path / "rows.csv", prelude=capped).wait()
    assert (code, message in printed) == (2, True), printed


def test_labels_and_queries(tmp_path, photos):
    (tmp_path / "labels.txt").write_text("\n".join(map(str, range(50_001))))
    for arguments, message in [
        (["classify", photos, "--labels", tmp_path / "labels.txt"], "to 50,000 labels"),
        (["search", "a" * 5_000_000, "--in", photos], "longer than 10,000 characters"),
    ]:
        code, printed = Command(tmp_path / "log", *arguments, prelude=capped).wait()
        assert (code, message in printed) == (2, True), printed


def test_a_picture(tmp_path, index, photos):
    index.add([photos])
    bomb = save_png_that_claims(photos / "bomb.png", 60_000, 60_000)
    assert index.add().failed == [(bomb, "it has more than 300 megapixels")]
    code, printed = Command(tmp_path / "log", "search", "--like", bomb, prelude=capped).wait()
    assert (code, "more than 300 megapixels" in printed) == (1, True), printed


def test_a_format_that_is_decoded_whole_has_a_lower_limit(index, photos):
    bitmap = photos / "huge.bmp"
    picture(0).save(bitmap)
    data = bytearray(bitmap.read_bytes())
    data[18:26] = struct.pack("<ii", 16_000, 16_000)
    bitmap.write_bytes(data)
    ((_, cause),) = index.add([photos]).failed
    assert "more than 210 megapixels" in cause


def save_red_png(path, side):
    """Row by row, so that the test itself needs no memory."""
    packer = zlib.compressobj(1)
    row = b"\0" + b"\xff\0\0\xff" * side
    pixels = b"".join(packer.compress(row) for _ in range(side)) + packer.flush()
    header = struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0)
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for chunk in (b"IHDR" + header, b"IDAT" + pixels, b"IEND"):
            file.write(
                struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
            )


def save_red_tiff(path, side):
    strip = zlib.compress(np.tile(np.uint16([65535, 0, 0]), 100 * side).tobytes())
    strips = iter([strip] * (side // 100))
    tifffile.imwrite(
        path, strips, shape=(side, side, 3), dtype="u2", compression="zlib", rowsperstrip=100
    )


READ_AND_MEASURE = """
import pathlib, sys
from crossview.media.photos import read_photo
photo = read_photo(pathlib.Path(sys.argv[1]), 300)
print(photo.picture.getpixel((100, 100)))
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.parametrize(("name", "save"), [("a.png", save_red_png), ("a.tif", save_red_tiff)])
def test_a_huge_picture_is_never_held_whole(tmp_path, name, save):
    side = 10_000
    save(tmp_path / name, side)
    printed = subprocess.check_output(
        [sys.executable, "-c", READ_AND_MEASURE, tmp_path / name], text=True
    )
    colour, peak_kb = printed.splitlines()
    assert colour == "(255, 0, 0)"
    assert int(peak_kb) * 1024 < 3 * side**2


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
        assert decoding.result()[-1].outcome.width == 6000


def write_manifest(path, rows):
    if path.suffix == ".csv":
        lines = [",".join(rows[0]), *(",".join(row.values()) for row in rows)]
        path.write_text("\n".join(lines))
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        path.write_text(json.dumps(rows))
    return path


def peak_bytes_of_reading(manifest):
    tracemalloc.start()
    try:
        read_rows(manifest)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_many_rows_take_a_few_hundred_bytes_each(photos):
    rows = [{"media": "a.jpg", "text": f"caption {number}"} for number in range(5000)]
    assert peak_bytes_of_reading(write_manifest(photos / "rows.csv", rows)) < 600 * len(rows)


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
    manifest = write_manifest(
        photos / "rows.json", [{"media": "a.jpg", "text": "a dog " * 100}] * 10
    )
    with pytest.raises(UsageError, match=message):
        read_rows(manifest)
