"""What sidecars add to a first scan, and to a rescan that finds nothing new.

Both use a model with random weights, which takes almost no time. With the real model, the first
scan is many times longer, and the share of the sidecars as many times smaller. So the time that the
real model takes for the photos is measured on a sample, and added.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from common import arguments, machine, scratch_folder, seconds
from samples import tiny_checkpoint
from tagging import listed, takeout, xmp

import crossview

PHOTOS_PER_FOLDER = 500
REAL_MODEL_SAMPLE = 100
RESCAN_REPEATS = 3
# A rescan opens no photo, so links to a few will do. A file can have only so many links.
LINKED_PHOTOS = 1000

RECORD = takeout("2016-04-15T11:20", description="A caption", people=[{"name": "A name"}])
PACKET = xmp(listed("dc:subject", "one", "two"), 'photoshop:DateCreated="2009-05-23T14:10"')


def photo_path(library: Path, number: int) -> Path:
    """Return where a photo goes, and make its folder."""
    folder = library / f"{number // PHOTOS_PER_FOLDER:03}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"IMG_{number:06}.jpg"


def write_photos(library: Path, photos: list[Path], count: int) -> None:
    """Fill a library with copies of the photos. A number at its end makes each a new content."""
    for number in range(count):
        data = photos[number % len(photos)].read_bytes()
        photo_path(library, number).write_bytes(data + str(number).encode())


def link_photos(library: Path, photos: list[Path], count: int) -> None:
    """Fill a library with hard links to the photos."""
    for number in range(count):
        os.link(photos[number % len(photos)], photo_path(library, number))


def write_sidecars(library: Path) -> None:
    """Give every other photo a record of Takeout, and the others an XMP file."""
    for number, photo in enumerate(sorted(library.rglob("*.jpg"))):
        if number % 2:
            Path(f"{photo}.supplemental-metadata.json").write_bytes(RECORD)
        else:
            photo.with_suffix(".xmp").write_bytes(PACKET)


def rescan_s(index: crossview.Index) -> tuple[float, float]:
    """Return the best time of a rescan from Python, and from the command line."""
    command = [sys.executable, "-m", "crossview", "index", "--index", str(index.folder)]

    def run_command() -> None:
        subprocess.run(command, check=True, capture_output=True)

    in_python = min(seconds(index.add) for _ in range(RESCAN_REPEATS))
    from_shell = min(seconds(run_command) for _ in range(RESCAN_REPEATS))
    return in_python, from_shell


def time_first_scans(scratch: Path, photos: list[Path], model: Path, count: int) -> None:
    """Print how long a first scan takes without sidecars, and with them."""
    write_photos(scratch / "sample", photos, REAL_MODEL_SAMPLE)
    real_index = crossview.Index(scratch / "real")
    real_index.add([photos[0]])  # so that loading the model is not counted
    model_s = seconds(real_index.add, [scratch / "sample"]) * count / REAL_MODEL_SAMPLE

    library = scratch / "first"
    write_photos(library, photos, count)
    crossview.Index(scratch / "warm-up", model).add([photos[0]])
    plain_s = seconds(crossview.Index(scratch / "plain", model).add, [library])
    write_sidecars(library)
    tagged_s = seconds(crossview.Index(scratch / "tagged", model).add, [library])
    print(
        f"first scan of {count:,}, without the model: {plain_s:.1f} s, {tagged_s:.1f} s with them"
    )
    print(f"  with the real model: about {model_s:.0f} s, so {(tagged_s - plain_s) / model_s:+.1%}")


def time_rescans(scratch: Path, photos: list[Path], model: Path, count: int) -> None:
    """Print how long a rescan takes without sidecars, and with them."""
    originals = [Path(shutil.copy(photo, scratch)) for photo in photos[:LINKED_PHOTOS]]
    library = scratch / "large"
    link_photos(library, originals, count)
    index = crossview.Index(scratch / "rescanned", model)
    index.add([library])
    plain_s = rescan_s(index)
    write_sidecars(library)
    print(f"reading {count:,} new sidecars: {seconds(index.add):.1f} s")
    tagged_s = rescan_s(index)
    for interface, plain, tagged in zip(["Python", "command"], plain_s, tagged_s):
        change = tagged / plain - 1
        print(f"rescan of {count:,}, {interface}: {plain:.2f} s, {tagged:.2f} s ({change:+.0%})")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--first-scan", type=int, default=5000, help="the number of photos")
    parser.add_argument("--rescan", type=int, default=100_000, help="the number of photos")
    options = parser.parse_args()
    photos = sorted((options.data / "flickr").rglob("*.jpg"))
    print(machine())
    with scratch_folder() as scratch:
        model = tiny_checkpoint(scratch / "model", "siglip")
        if options.first_scan:
            time_first_scans(scratch, photos, model, options.first_scan)
        if options.rescan:
            time_rescans(scratch, photos, model, options.rescan)


if __name__ == "__main__":
    main()
