"""Indexing photos and a video beside the peers, each in a process of its own; a cold search; and recall."""

import statistics
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import peers
from common import (
    arguments,
    by_language,
    in_own_process,
    index_of,
    machine,
    scratch_folder,
    seconds,
)
from PIL import Image
from search_quality import recall_at_one

import crossview
from crossview.data.manifests import read_rows
from crossview.models.runtime.merge_schedules import DEFAULT, FAST

OURS = {"crossview": DEFAULT, "crossview --fast": FAST}
PEERS = {
    "transformers float32": None,
    "ONNX Runtime float32": "siglip.onnx",
    "B/32 under ONNX Runtime": "b32.onnx",
}


def make_photos(sources: list[Path], folder: Path) -> None:
    """12 megapixels with sensor-like noise, which brings the files to a phone's 3 to 4 MB."""
    folder.mkdir()
    noise = np.random.default_rng(0).normal(0, 5, (3000, 4000, 1)).astype(np.int16)
    for source in sources:
        large = np.asarray(
            Image.open(source).convert("RGB").resize((4000, 3000), Image.Resampling.BILINEAR)
        )
        Image.fromarray((large + noise).clip(0, 255).astype(np.uint8)).save(
            folder / source.name, quality=92
        )


def make_video(source: Path, file: Path) -> float:
    """1080p H.264 at 30 frames a second, with a keyframe every 2 s. Returns its length."""
    with av.open(source) as original, av.open(file, "w") as copy:
        options = {"g": "60", "sc_threshold": "0", "preset": "veryfast"}
        stream, tick = (
            copy.add_stream("libx264", rate=30, options=options, width=1920, height=1080),
            0,
        )
        for frame in original.decode(video=0):
            until_s, large = frame.time, frame.reformat(1920, 1080, "yuv420p")
            while tick <= until_s * 30:
                large.pts, large.time_base, large.pict_type, tick = (
                    tick,
                    Fraction(1, 30),
                    0,
                    tick + 1,
                )
                copy.mux(stream.encode(large))
        copy.mux(stream.encode())
    return tick / 30


def timed(name: str, media: Path, work: Path) -> float:
    """Seconds for the media, once the model is loaded and has run. Ours include writing a searchable index."""
    photos = sorted((work / "photos").iterdir())
    if name in OURS:
        encoder = crossview.load_model(fast=name != "crossview")
        crossview.Index(work / f"warm{time.time()}", encoder).add(photos[:4])
        return seconds(crossview.Index(work / f"timed{time.time()}", encoder).add, [media])
    encode = (
        peers.with_onnx_runtime(work / PEERS[name]) if PEERS[name] else peers.with_transformers()
    )
    peers.photo_loop(encode, photos[:8])
    return (
        seconds(peers.photo_loop, encode, photos)
        if media.is_dir()
        else seconds(peers.video_loop, encode, media)
    )


def operations(name: str) -> float:
    """In a picture's matrix products."""
    tokens = np.full(12, 50) if "B/32" in name else 196 - np.cumsum(OURS.get(name, [0] * 12))
    return float((24 * tokens * 768**2 + 4 * tokens**2 * 768).sum())


def peak_rates() -> dict[str, float]:
    """Operations a second of one large product alone, in float32 and in our integers."""
    import openvino
    import torch

    from crossview.models.runtime.quantization import IntegerLinear

    layer, tokens, rates = torch.nn.Linear(3072, 3072), torch.randn(1, 1024, 3072), {}
    for name, module in [("f32", layer), ("int8", IntegerLinear(layer, 128))]:
        graph = openvino.convert_model(module, example_input=tokens, input=[tokens.shape])
        run = openvino.compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        rates[name] = 2 * 1024 * 3072**2 / min(seconds(run, tokens.numpy()) for _ in range(8))
    return rates


def photos(data: Path, work: Path) -> None:
    in_own_process(peers.export_onnx, work)
    peaks, count = in_own_process(peak_rates)[0], len(list((work / "photos").iterdir()))
    print(
        "peak of matrix products, G operations a second:",
        {name: round(rate / 1e9) for name, rate in peaks.items()},
    )
    encoder = crossview.load_model()
    our_peak = peaks[
        "int8" if "int8" in (runtime := encoder.runtime(encoder.model.image).name) else "f32"
    ]
    print("runtime:", runtime)
    results = {name: in_own_process(timed, name, work / "photos", work) for name in [*PEERS, *OURS]}
    for name, (taken_s, peak_gb) in results.items():
        share = operations(name) * count / taken_s / (our_peak if name in OURS else peaks["f32"])
        ratios = ", ".join(f"{results[peer][0] / taken_s:.2f}x" for peer in PEERS)
        print(
            f"{name}: {count / taken_s:.2f} photos/s; {ratios} the peers; {peak_gb:.2f} GB; {share:.0%} of the peak"
        )


def video(data: Path, work: Path) -> None:
    length_s = make_video(
        data / "long/tears-of-steel-battle-clip-medium.webm", file := work / "steel.mp4"
    )
    results = {
        name: in_own_process(timed, name, file, work) for name in ["transformers float32", *OURS]
    }
    for name, (taken_s, peak_gb) in results.items():
        ratio = results["transformers float32"][0] / taken_s
        print(
            f"{name}: {length_s:.0f} s of video at {length_s / taken_s:.1f}x real time; {ratio:.1f}x; {peak_gb:.2f} GB"
        )


def cold(data: Path, work: Path) -> None:
    rows = read_rows(data / "flickr/test.jsonl")
    index_of(work / "thousand", crossview.load_model(remember=True), rows)

    def median_s(*command: object) -> float:
        line = [sys.executable, *map(str, command)]
        return statistics.median(
            seconds(
                lambda row=row: subprocess.run([*line, row.text], check=True, capture_output=True)
            )
            for row in rows[:5]
        )

    search = ["-m", "crossview", "search", "--index", work / "thousand"]
    print(
        f"cold: transformers {median_s('-c', peers.COLD_SCRIPT):.2f} s, crossview {median_s(*search):.2f} s"
    )
    serve = [
        sys.executable,
        "-m",
        "crossview",
        "serve",
        "--no-open",
        "--port=0",
        "--index",
        work / "thousand",
    ]
    with subprocess.Popen(serve, stderr=subprocess.DEVNULL) as server:
        time.sleep(12)  # for it to start, and look at its folders
        print(f"with serve running: {median_s(*search):.2f} s")
        server.terminate()
    index = crossview.Index(work / "thousand")
    print(
        f"in a running process: {1000 * statistics.median(seconds(index.search, row.text) for row in rows[:50]):.0f} ms"
    )


def recall(data: Path, work: Path, names: list[str]) -> None:
    """Vectors are remembered, so only the first run is slow. The float32 peers compute the reference's."""
    for name in names:
        encoder = crossview.load_model(
            runtime="reference" if name == "reference" else None, remember=True, fast=name == "fast"
        )
        for manifest in ("flickr/test", "msrvtt/half-b-test"):
            rows = read_rows(data / f"{manifest}.jsonl")
            print(
                name,
                manifest,
                "R@1",
                recall_at_one(index_of(work / name / manifest, encoder, rows), rows),
                flush=True,
            )


def main() -> None:
    parser, parts = (
        arguments(__doc__),
        {part.__name__: part for part in (photos, video, cold, recall)},
    )
    parser.add_argument("--photos", type=int, default=48, help="a multiple of 8")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument(
        "--recall", nargs="+", choices=(kinds := ["default", "fast", "reference"]), default=kinds
    )
    options = parser.parse_args()
    print(machine())
    rows = by_language(read_rows(options.data / "flickr/test.jsonl"))["en"]
    with scratch_folder() as work:
        if {"photos", "video"} & set(options.only):
            make_photos(
                [row.media for row in rows[: options.photos if "photos" in options.only else 8]],
                work / "photos",
            )
        for name in options.only:
            parts[name](options.data, work, *[options.recall] * (name == "recall"))


if __name__ == "__main__":
    main()
