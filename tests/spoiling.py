"""Ways in which a file gets damaged."""

import os


def overwrite(file, start, count):
    """Write zeros, and leave the size and the time of modification as they were."""
    before = file.stat()
    with file.open("rb+") as stream:
        stream.seek(start)
        stream.write(bytes(count))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def zero_all(file):
    """Overwrite the whole file with zeros."""
    overwrite(file, 0, file.stat().st_size)


def zero_middle(file):
    """Overwrite the third quarter of the file with zeros."""
    size = file.stat().st_size
    overwrite(file, size // 2, size // 4)


def cut_in_half(file):
    """Drop the second half of the file."""
    os.truncate(file, file.stat().st_size // 2)


def delete(file):
    """Remove the file."""
    file.unlink()


DAMAGES = [zero_all, zero_middle, cut_in_half, delete]
