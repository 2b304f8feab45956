"""Files as cameras and phones write them, and as they end up after years of copying."""

import io
import os
import struct
import unicodedata
import zlib

import av
import numpy as np
import tifffile
from samples import picture

ODD_NAMES = [
    'it\'s "x" OR 1=1 --.jpg',
    "two\nlines.jpg",
    "100%d %2F_.jpg",
    unicodedata.normalize("NFD", "할머니 생신.jpg"),
    os.fsdecode(b"caf\xe9 \xff.jpg"),
    "=cmd|' calc'!A1.jpg",
    "[red]\x1b]0;title\x07<img src=x onerror=alert(1)>.jpg",
    "-rf * $(x) \\ #?.jpg",
    " spaces .JPG",
    "長" * 80 + ".jpg",
]


def jpeg(image, **options):
    image.save(saved := io.BytesIO(), "JPEG", quality=95, **options)
    return saved.getvalue()


def save_dng(path, sensor, preview=None, orientation=1):
    """A Bayer mosaic of `sensor`, after a JPEG of `preview`, as DNG lays them out."""
    light = (np.asarray(sensor) / 255) ** 2.2 * 4095
    rows, columns = np.indices(light.shape[:2])
    mosaic = light[rows, columns, rows % 2 + columns % 2].astype(np.uint16)
    xyz_to_srgb = [3241, -1537, -499, -969, 1876, 42, 56, -204, 1057]
    camera = [
        (271, "s", 0, "Acme"),
        (272, "s", 0, "R1"),
        (274, "H", 1, orientation),
        (306, "s", 0, "2021:03:04 05:06:07"),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for value in xyz_to_srgb for part in (value, 1000)]),
        (50728, "2I", 3, (1, 1) * 3),
    ]
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    with tifffile.TiffWriter(path) as file:
        if preview:
            layout = {
                "shape": (preview.height, preview.width, 3),
                "dtype": "u1",
                "rowsperstrip": preview.height,
            }
            file.write(
                iter([jpeg(preview)]),
                **layout,
                compression="zlib",
                subfiletype=1,
                subifds=1,
                extratags=camera,
            )
        file.write(mosaic, photometric="cfa", extratags=pattern + ([] if preview else camera))
    if preview:  # it would have needed a codec to be told the truth
        with tifffile.TiffFile(path, mode="r+") as file:
            file.pages[0].tags["Compression"].overwrite(7)
            file.pages[0].tags["PhotometricInterpretation"].overwrite(6)
    return path


def save_hdr_video(path, image, transfer):
    """The picture as a 10-bit BT.2020 video, with its white at 203 nits. transfer: 16 for PQ, 18 for HLG."""
    shown = np.asarray(image) / 255
    light = np.where(shown < 0.04045, shown / 12.92, ((shown + 0.055) / 1.055) ** 2.4)
    nits = (
        203
        * light
        @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]).T
    )
    if transfer == 16:
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = (
            nits
            / 1000
            * ((nits / 1000) @ [0.2627, 0.678, 0.0593] + 1e-9)[..., None] ** (-0.2 / 1.2)
        )
        bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    luma = signal @ [0.2627, 0.678, 0.0593]
    planes = [
        64 + 876 * luma,
        *(512 + 896 * (signal[..., c] - luma) / k for c, k in [(2, 1.8814), (0, 1.4746)]),
    ]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", 5, {"crf": "5"}, width=image.width, height=image.height
        )
        codec = stream.codec_context
        codec.pix_fmt, codec.color_trc, codec.color_primaries, codec.colorspace = (
            "yuv444p10le",
            transfer,
            9,
            9,
        )
        for _ in range(5):
            frame = av.VideoFrame(*image.size, "yuv444p10le")
            for plane, values in zip(frame.planes, planes):
                plane.update(values.round().astype("<u2").tobytes())
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def save_song_with_cover(path):
    with av.open(str(path), "w", format="mp4") as container:
        sound = container.add_stream("aac", rate=16_000, layout="mono")
        cover = container.add_stream("mjpeg", width=96, height=64, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic.value
        container.mux([*cover.encode(av.VideoFrame.from_image(picture(1))), *cover.encode()])
        frame = av.AudioFrame.from_ndarray(
            np.zeros((1, 16_000), np.float32), format="fltp", layout="mono"
        )
        frame.sample_rate, frame.pts = 16_000, 0
        container.mux([*sound.encode(frame), *sound.encode()])
    return path


def save_png_that_claims(path, width, height):
    picture(0).save(path, "PNG")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    return path
