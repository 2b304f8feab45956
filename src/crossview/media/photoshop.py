"""The flattened picture at the end of a Photoshop document, as one of Pillow's formats.

Pillow's own reader knows neither PSB nor more than 8 bits. It also takes a saved selection for
transparency, and reads garbage from a document that has several.
"""

import io
import os
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageFile, ImagePalette

from crossview.media.hdr import srgb_signal

FORMAT = "PHOTOSHOP"

_SIGNATURES = (b"8BPS\0\1", b"8BPS\0\2")
_HEADER = struct.Struct(">4xH6xHIIHH")  # version, channels, height, width, bits and colour mode
_PSB_VERSION = 2  # in which some lengths take twice as many bytes
_MAX_CHANNELS = 56
# By Photoshop's colour mode. Of a multichannel or duotone document, the first channel is shown.
_MODES = {0: "L", 1: "L", 2: "P", 3: "RGB", 4: "CMYK", 7: "L", 8: "L", 9: "LAB"}
_MODES_WITH_ALPHA = ("LA", "RGBA")
# Pillow's mode for one channel, and its name for the way in which that is stored.
_CHANNEL_FORMS_BY_BITS = {1: ("1", "1;I"), 8: ("L", "L"), 16: ("L", "L;16B"), 32: ("F", "F;32BF")}
_UNCOMPRESSED = 0
_RUN_LENGTHS = 1

_INFO_KEYS_BY_RESOURCE = {1039: "icc_profile", 1058: "exif", 1060: "xmp"}
_VERSION_RESOURCE = 1057  # its fifth byte tells whether the flattened picture was saved


class PhotoshopFile(ImageFile.ImageFile):
    """A PSD or PSB file. Its layers are skipped."""

    format = FORMAT
    format_description = "Photoshop document"

    def _open(self) -> None:
        version, channel_count, height, width, bits, colour_mode = _HEADER.unpack(
            self._read(_HEADER.size)
        )
        self._size = (width, height)
        self._mode = _MODES[colour_mode]
        self._bits = bits
        self._channel_count = channel_count
        self._is_psb = version == _PSB_VERSION
        has_its_channels = Image.getmodebands(self.mode) <= channel_count <= _MAX_CHANNELS
        if bits not in _CHANNEL_FORMS_BY_BITS or not has_its_channels:
            raise ValueError("its header is damaged")

        colour_table = self._read(self._read_number(4))
        if self.mode == "P":
            self.palette = ImagePalette.raw("RGB;L", colour_table)
        self._read_resources()
        is_transparent = self._skip_layers()
        has_extra_channel = channel_count > Image.getmodebands(self.mode)
        if is_transparent and has_extra_channel and self.mode + "A" in _MODES_WITH_ALPHA:
            self._mode += "A"
        self._is_loaded = False

    def load(self) -> Any:
        """Decode the pixels, unless that has been done."""
        if not self._is_loaded:
            if not self._has_flattened_picture:
                raise ValueError("it was saved without Maximize Compatibility, so has only layers")
            self.im = _merged(self.mode, list(self._channels())).im
            self._is_loaded = True
        return Image.Image.load(self)

    def _read_resources(self) -> None:
        resources = dict(_resources_in(self._read(self._read_number(4))))
        for number, key in _INFO_KEYS_BY_RESOURCE.items():
            if number in resources:
                self.info[key] = resources[number]
        if self._bits == 32:  # the profile is of linear light, which `_channels` does not give
            self.info.pop("icc_profile", None)
        self._has_flattened_picture = resources.get(_VERSION_RESOURCE, b"")[4:5] != b"\0"

    def _skip_layers(self) -> bool:
        """Find the flattened picture, and tell whether its first extra channel is transparency."""
        assert self.fp is not None
        length_bytes = 8 if self._is_psb else 4
        section_bytes = self._read_number(length_bytes)
        self._picture_offset = self.fp.tell() + section_bytes
        if not section_bytes or not self._read_number(length_bytes):
            return False
        layer_count = int.from_bytes(self._read(2), signed=True)
        return layer_count < 0  # this is how the format says so

    def _channels(self) -> Iterator[Image.Image]:
        """Yield the channels that are shown, with eight bits each."""
        assert self.fp is not None
        self.fp.seek(self._picture_offset)
        compression = self._read_number(2)
        if compression == _UNCOMPRESSED:
            decoder = "raw"
            row_bytes = (self.width * self._bits + 7) // 8
            channel_lengths = [row_bytes * self.height] * self._channel_count
        elif compression == _RUN_LENGTHS:
            decoder = "packbits"
            channel_lengths = self._compressed_channel_lengths()
        else:
            raise ValueError("its picture is compressed in an unknown way")

        channel_mode, stored_mode = _CHANNEL_FORMS_BY_BITS[self._bits]
        for name, length in zip(self.getbands(), channel_lengths):
            stored = self._read(length)
            channel = Image.frombytes(channel_mode, self.size, stored, decoder, stored_mode)
            if channel_mode == "F":
                channel = _in_eight_bits(channel, is_light=name != "A")
            yield channel.convert("L")

    def _compressed_channel_lengths(self) -> list[int]:
        """Read the table of each row's length in bytes, and add it up for each channel."""
        length_type = np.dtype(">u4" if self._is_psb else ">u2")
        table = self._read(self._channel_count * self.height * length_type.itemsize)
        row_lengths = np.frombuffer(table, length_type).reshape(self._channel_count, self.height)
        return row_lengths.sum(axis=1).tolist()

    def _read_number(self, byte_count: int) -> int:
        return int.from_bytes(self._read(byte_count))

    def _read(self, byte_count: int) -> bytes:
        """Read exactly this much. A damaged length is refused before memory is taken for it."""
        assert self.fp is not None
        position = self.fp.tell()
        if position + byte_count > self.fp.seek(0, os.SEEK_END):
            raise OSError("the file is truncated")
        self.fp.seek(position)
        return self.fp.read(byte_count)


def _resources_in(section: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each resource's number and data. Its name and its data are padded to even lengths."""
    stream = io.BytesIO(section)
    while stream.read(4) == b"8BIM":
        number = int.from_bytes(stream.read(2))
        name_bytes = int.from_bytes(stream.read(1))
        stream.read(name_bytes + (name_bytes + 1) % 2)
        data_bytes = int.from_bytes(stream.read(4))
        yield number, stream.read(data_bytes)
        stream.read(data_bytes % 2)


def _in_eight_bits(channel: Image.Image, is_light: bool) -> Image.Image:
    """Convert a channel of 32 bits, in which light is linear and white is 1."""
    values = np.nan_to_num(np.asarray(channel)).clip(0, 1)
    if is_light:
        values = srgb_signal(values)
    return Image.fromarray((255 * values).round().astype(np.uint8))


def _merged(mode: str, channels: list[Image.Image]) -> Image.Image:
    if mode == "P":
        return Image.frombytes("P", channels[0].size, channels[0].tobytes())
    if mode == "CMYK":  # in which Photoshop stores no ink as 255
        return Image.merge(mode, [ImageChops.invert(channel) for channel in channels])
    if mode in _MODES_WITH_ALPHA:
        return _taken_off_white(mode, channels)
    return Image.merge(mode, channels)


def _taken_off_white(mode: str, channels: list[Image.Image]) -> Image.Image:
    """Undo the blending with white. Inverted, such colours are simply multiplied by alpha."""
    *colours, alpha = channels
    inverted = [ImageChops.invert(colour) for colour in colours]
    premultiplied_mode = mode.replace("A", "a")
    *divided, _ = Image.merge(premultiplied_mode, [*inverted, alpha]).convert(mode).split()
    restored = [ImageChops.invert(colour) for colour in divided]
    return Image.merge(mode, [*restored, alpha])


Image.register_open(FORMAT, PhotoshopFile, lambda head: head.startswith(_SIGNATURES))
