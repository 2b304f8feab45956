"""Measure how a scan grows with the files and with a video's length, and what a rescan costs.

The model is a small random one, since the real one's even cost for each picture would hide
everything else.
"""

import argparse
import io
import os
from pathlib import Path

import av
from common import in_own_process, machine, scratch_folder, seconds
from samples import picture, save_video, tiny_checkpoint

import crossview

PHOTOS_PER_FOLDER = 200
RESCAN_TRIES = 3  # of which the quickest counts


def make_photos(folder: Path, count: int) -> Path:
    """Fill a folder with tiny photos, and return it."""
    jpeg = io.BytesIO()
    picture(0, (32, 24)).save(jpeg, "JPEG")
    for number in range(count):
        file = folder / f"{number // PHOTOS_PER_FOLDER}/IMG_{number}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        # The number after its end makes each a content of its own.
        file.write_bytes(jpeg.getvalue() + str(number).encode())
    return folder


def make_one_minute(file: Path) -> Path:
    """Write a video of twenty still shots in 720p, and return it."""
    shots = [(picture(seed, (1280, 720)), 3) for seed in range(20)]
    return save_video(file, shots, keyframes_s=2)


def repeat_video(one_minute: Path, minutes: int) -> Path:
    """Write a long video beside that of one minute by copying its packets, and return it."""
    file = one_minute.with_name(f"{minutes} minutes.mp4")
    with av.open(file, "w") as long_video:
        for minute in range(minutes):
            with av.open(one_minute) as short_video:
                if minute == 0:
                    stream = long_video.add_stream_from_template(short_video.streams[0])
                for packet in short_video.demux():
                    if not packet.size:  # it only marks the end of the stream
                        continue
                    shift = round(60 * minute / packet.time_base)
                    packet.pts += shift
                    packet.dts += shift
                    packet.stream = stream
                    long_video.mux(packet)
    return file


def time_scan(media: Path, work: Path) -> float:
    """Return the seconds that a scan takes, without the start-up, which a scan of one file pays.

    Each file or folder has an index of its own, so a second call with it times a rescan.
    """
    encoder = crossview.load_model(work / "model")
    crossview.Index(work / "start-up", encoder).add([work / "one"])
    encoder.encode_images([picture(0)])
    index = crossview.Index(work / f"{media.name}.index", encoder)
    return seconds(index.add, [media])


def compare_scans(small: Path, large: Path, work: Path) -> None:
    """Print the time and memory of both scans, and each time as a multiple of the small one's."""
    small_s, small_gb = in_own_process(time_scan, small, work)
    large_s, large_gb = in_own_process(time_scan, large, work)
    print(f"{small.stem}: {small_s:.1f} s, 1.0x, {small_gb:.2f} GB")
    print(f"{large.stem}: {large_s:.1f} s, {large_s / small_s:.1f}x, {large_gb:.2f} GB", flush=True)


def bare_walk(folder: Path) -> None:
    """Do the least that any rescan has to: look at the size and times of every file."""
    for parent, _, names in os.walk(folder):
        for name in names:
            os.stat(os.path.join(parent, name))


def compare_rescan_with_walk(folder: Path, work: Path) -> None:
    """Print what a scan that finds nothing new costs. The folder has been scanned before."""
    walk_s = min(seconds(bare_walk, folder) for _ in range(RESCAN_TRIES))
    rescan_times_s = []
    for _ in range(RESCAN_TRIES):
        taken_s, _ = in_own_process(time_scan, folder, work)
        rescan_times_s.append(taken_s)
    rescan_s = min(rescan_times_s)
    print(
        f"a bare walk with stat: {walk_s:.2f} s; "
        f"a rescan: {rescan_s:.2f} s, {rescan_s / walk_s:.1f}x"
    )


def main() -> None:
    """Scan ten times the minutes of video, and ten times the photos."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    count = parser.parse_args().files
    print(machine())
    with scratch_folder() as work:
        tiny_checkpoint(work / "model", "siglip")
        one_photo = make_photos(work / "one", 1)
        in_own_process(time_scan, one_photo, work)  # prepares the model

        one_minute = make_one_minute(work / "minute.mp4")
        short_video = repeat_video(one_minute, minutes=6)
        long_video = repeat_video(one_minute, minutes=60)
        few_photos = make_photos(work / f"{count // 10} files", count // 10)
        many_photos = make_photos(work / f"{count} files", count)

        compare_scans(short_video, long_video, work)
        compare_scans(few_photos, many_photos, work)
        compare_rescan_with_walk(many_photos, work)


if __name__ == "__main__":
    main()
