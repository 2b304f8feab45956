"""How a scan grows with the files and with a video's length, and what a scan that finds nothing new costs.

The model is a small random one, since the real one's even cost for each picture would hide everything else.
"""

import argparse
import io
import os
from pathlib import Path

import av
from common import in_own_process, machine, scratch_folder, seconds
from samples import picture, save_video, tiny_checkpoint

import crossview


def make_photos(folder: Path, count: int) -> Path:
    picture(0, (32, 24)).save(saved := io.BytesIO(), "JPEG")
    for number in range(count):
        (file := folder / f"{number // 200}/IMG_{number}.jpg").parent.mkdir(
            parents=True, exist_ok=True
        )
        file.write_bytes(
            saved.getvalue() + str(number).encode()
        )  # so that each is a content of its own
    return folder


def repeated(minute: Path, file: Path, count: int) -> Path:
    with av.open(file, "w") as long:
        for number in range(count):
            with av.open(minute) as short:
                stream = (
                    long.streams[0] if number else long.add_stream_from_template(short.streams[0])
                )
                for packet in (packet for packet in short.demux() if packet.size):
                    shift = round(60 * number / packet.time_base)
                    packet.pts, packet.dts, packet.stream = (
                        packet.pts + shift,
                        packet.dts + shift,
                        stream,
                    )
                    long.mux(packet)
    return file


def scan(media: Path, work: Path) -> float:
    """Without the start-up, which a scan of one file pays first."""
    encoder = crossview.load_model(work / "model")
    crossview.Index(work / "start-up", encoder).add([work / "one"])
    encoder.encode_images([picture(0)])
    return seconds(crossview.Index(work / f"{media.name}.index", encoder).add, [media])


def bare_walk(folder: Path) -> None:
    for parent, _, names in os.walk(folder):
        for name in names:
            os.stat(os.path.join(parent, name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    count = parser.parse_args().files
    print(machine())
    with scratch_folder() as work:
        tiny_checkpoint(work / "model", "siglip")
        in_own_process(scan, make_photos(work / "one", 1), work)  # prepares the model
        minute = save_video(
            work / "minute.mp4",
            [(picture(seed, (1280, 720)), 3) for seed in range(20)],
            keyframes_s=2,
        )
        pairs = [
            [repeated(minute, work / f"{minutes} minutes.mp4", minutes) for minutes in (6, 60)],
            [make_photos(work / f"{files} files", files) for files in (count // 10, count)],
        ]
        for pair in pairs:
            results = [in_own_process(scan, media, work) for media in pair]
            for media, (taken_s, peak_gb) in zip(pair, results):
                print(
                    f"{media.stem}: {taken_s:.1f} s, {taken_s / results[0][0]:.1f}x, {peak_gb:.2f} GB",
                    flush=True,
                )
        walk_s = min(seconds(bare_walk, pairs[1][1]) for _ in range(3))
        rescan_s = min(in_own_process(scan, pairs[1][1], work)[0] for _ in range(3))
        print(
            f"a bare walk with stat: {walk_s:.2f} s; a rescan: {rescan_s:.2f} s, {rescan_s / walk_s:.1f}x"
        )


if __name__ == "__main__":
    main()
