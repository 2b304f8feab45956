"""JPEG XL as one of Pillow's formats, decoded by libjxl."""

from typing import Any

from PIL import Image, ImageFile

FORMAT = "JPEGXL"

_SIGNATURES = (b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n")  # a bare codestream, and a container
_TIFF_BYTE_ORDERS = (b"II", b"MM")
_EXIF_OFFSET_BYTES = 4
_MODES_BY_CHANNEL_COUNT = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


class JpegXlFile(ImageFile.ImageFile):
    """A JPEG XL picture. libjxl turns it upright, so its EXIF orientation must not be applied."""

    format = FORMAT
    format_description = "JPEG XL"

    def _open(self) -> None:
        import pyjpegxl

        assert self.fp is not None
        self._encoded = self.fp.read()
        header = pyjpegxl.probe(self._encoded)
        self._size = (header.width, header.height)
        self._mode = _MODES_BY_CHANNEL_COUNT[header.num_color_channels + header.has_alpha]
        if header.icc:
            self.info["icc_profile"] = header.icc
        if header.exif:
            self.info["exif"] = _without_offset(header.exif)
        if header.xmp:
            self.info["xmp"] = header.xmp

    def load(self) -> Any:
        """Decode the pixels, unless that has been done."""
        import pyjpegxl

        if self._encoded:
            _, pixels = pyjpegxl.decode_to_numpy(self._encoded, dtype="uint8")
            self.im = Image.frombytes(self.mode, self.size, pixels.data).im
            self._encoded = b""
        return Image.Image.load(self)


def _without_offset(exif_box: bytes) -> bytes:
    """Return the EXIF in a box. That begins with the offset of the EXIF, which some leave out."""
    if exif_box.startswith(_TIFF_BYTE_ORDERS):
        return exif_box
    offset = int.from_bytes(exif_box[:_EXIF_OFFSET_BYTES])
    return exif_box[_EXIF_OFFSET_BYTES + offset :]


Image.register_open(FORMAT, JpegXlFile, lambda head: head.startswith(_SIGNATURES))
