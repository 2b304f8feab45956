"""How fast crossview indexes and searches beside its peers, and at what recall.

Each contestant runs in a process of its own.
"""

import os
import statistics
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import openvino
import openvino.opset13 as ops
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
from crossview.models.runtime.openvino_runtime import cpu_settings
from crossview.models.runtime.quantization import SIGNED_ZERO, integer_product, round_matrix

OURS = {"crossview": DEFAULT, "crossview --fast": FAST}  # with their merge schedules
TRANSFORMERS = "transformers float32"
ONNX_FILES = {"ONNX Runtime float32": "siglip.onnx", "B/32 under ONNX Runtime": "b32.onnx"}
PEERS = [TRANSFORMERS, *ONNX_FILES]
BENCHMARKS = ["photos", "video", "first", "cold", "recall"]
RECALL_KINDS = ["default", "fast", "reference"]

CROSSVIEW = [sys.executable, "-m", "crossview"]
PHOTO_SIZE = (4000, 3000)
VIDEO_FPS = 30
TOWER_BLOCKS = 12
TOWER_WIDTH = 768


def make_photos(sources: list[Path], folder: Path) -> None:
    """Write 12-megapixel JPEGs with sensor-like noise, which makes them a phone's 3 to 4 MB."""
    folder.mkdir()
    width, height = PHOTO_SIZE
    noise = np.random.default_rng(0).normal(0, 5, (height, width, 1)).astype(np.int16)
    for source in sources:
        large = Image.open(source).convert("RGB").resize(PHOTO_SIZE, Image.Resampling.BILINEAR)
        noisy = (np.asarray(large) + noise).clip(0, 255).astype(np.uint8)
        Image.fromarray(noisy).save(folder / source.name, quality=92)


def make_video(source: Path, file: Path) -> float:
    """Write 1080p H.264 with a keyframe every 2 s, and return its length in seconds."""
    options = {"g": str(2 * VIDEO_FPS), "sc_threshold": "0", "preset": "veryfast"}
    frames_written = 0
    with av.open(source) as original, av.open(file, "w") as copy:
        stream = copy.add_stream("libx264", VIDEO_FPS, options, width=1920, height=1080)
        for frame in original.decode(video=0):
            until_s = frame.time
            large = frame.reformat(1920, 1080, "yuv420p")
            while frames_written <= until_s * VIDEO_FPS:
                large.pts = frames_written
                large.time_base = Fraction(1, VIDEO_FPS)
                large.pict_type = 0  # the encoder chooses its own keyframes
                copy.mux(stream.encode(large))
                frames_written += 1
        copy.mux(stream.encode())
    return frames_written / VIDEO_FPS


def timed(name: str, media: Path, work: Path) -> float:
    """Return a contestant's seconds for the media, once its model is loaded and has run.

    Ours include writing a searchable index.
    """
    photo_files = sorted((work / "photos").iterdir())
    if name in OURS:
        encoder = crossview.load_model(fast=name != "crossview")
        crossview.Index(work / f"warm{time.time()}", encoder).add(photo_files[:4])
        index = crossview.Index(work / f"timed{time.time()}", encoder)
        return seconds(index.add, [media])

    if name == TRANSFORMERS:
        encode = peers.with_transformers()
    else:
        encode = peers.with_onnx_runtime(work / ONNX_FILES[name])
    peers.photo_loop(encode, photo_files[:8])
    if media.is_dir():
        return seconds(peers.photo_loop, encode, photo_files)
    return seconds(peers.video_loop, encode, media)


def operations(name: str) -> float:
    """Return the operations in the matrix products of one picture."""
    if "B/32" in name:
        tokens = np.full(TOWER_BLOCKS, 50)
    else:
        tokens = 196 - np.cumsum(OURS.get(name, [0] * TOWER_BLOCKS))
    in_linear_layers = 24 * tokens * TOWER_WIDTH**2
    in_attention = 4 * tokens**2 * TOWER_WIDTH
    return float((in_linear_layers + in_attention).sum())


def peak_rates() -> dict[str, float]:
    """Return the operations a second of one large product alone, in float32 and in integers."""
    random = np.random.default_rng(0)
    matrix = random.standard_normal((3072, 3072), np.float32)
    tokens = random.standard_normal((1, 1024, 3072), np.float32)
    product_operations = 2 * tokens.size * len(matrix)
    rates = {}
    for precision in ("f32", "int8"):
        graph_input = ops.parameter(tokens.shape, np.float32)
        if precision == "f32":
            product = ops.matmul(graph_input, matrix, transpose_a=False, transpose_b=True)
        else:
            product = integer_product(graph_input.output(0), round_matrix(matrix), SIGNED_ZERO)
        graph = openvino.Model([product], [graph_input])
        run = openvino.compile_model(graph, "CPU", cpu_settings(precision, "LATENCY"))
        rates[precision] = product_operations / min(seconds(run, tokens) for _ in range(8))
    return rates


def photos(work: Path) -> None:
    """Index large photos beside every peer."""
    in_own_process(peers.export_onnx, work)
    peaks, _ = in_own_process(peak_rates)
    billions = {precision: round(rate / 1e9) for precision, rate in peaks.items()}
    print("peak of matrix products, G operations a second:", billions)

    encoder = crossview.load_model()
    runtime = encoder.runtime(encoder.model.image).name
    our_precision = "int8" if "int8" in runtime else "f32"
    print("runtime:", runtime)

    count = len(list((work / "photos").iterdir()))
    taken_s = {}
    memory_gb = {}
    for name in [*PEERS, *OURS]:
        taken_s[name], memory_gb[name] = in_own_process(timed, name, work / "photos", work)
    for name in taken_s:
        photos_a_second = count / taken_s[name]
        precision = our_precision if name in OURS else "f32"
        share_of_peak = operations(name) * photos_a_second / peaks[precision]
        ratios = ", ".join(f"{taken_s[peer] / taken_s[name]:.2f}x" for peer in PEERS)
        print(
            f"{name}: {photos_a_second:.2f} photos/s; {ratios} the peers; "
            f"{memory_gb[name]:.2f} GB; {share_of_peak:.0%} of the peak"
        )


def video(data: Path, work: Path) -> None:
    """Index a 1080p video beside transformers."""
    file = work / "steel.mp4"
    length_s = make_video(data / "long/tears-of-steel-battle-clip-medium.webm", file)
    taken_s = {}
    for name in [TRANSFORMERS, *OURS]:
        taken_s[name], memory_gb = in_own_process(timed, name, file, work)
        ratio = taken_s[TRANSFORMERS] / taken_s[name]
        print(
            f"{name}: {length_s:.0f} s of video at {length_s / taken_s[name]:.1f}x real time; "
            f"{ratio:.1f}x; {memory_gb:.2f} GB"
        )


def first(sources: list[Path], work: Path) -> None:
    """Time the first search after the download: with an empty cache, and no index."""
    crossview.load_model()  # so that it is downloaded
    folder = work / "dozen"
    folder.mkdir()
    for source in sources:
        (folder / source.name).write_bytes(source.read_bytes())
    command = [*CROSSVIEW, "search", "a dog", "--in", folder, "--index", work / "first"]
    environment = os.environ | {"CROSSVIEW_CACHE": str(work / "empty-cache")}
    started_s = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    print(f"first run on {len(sources)} photos: {time.perf_counter() - started_s:.1f} s")


def median_command_s(command: list[str | Path], queries: list[str]) -> float:
    """Return the median seconds of a command that is given one query at its end."""

    def run(query: str) -> None:
        subprocess.run([*command, query], check=True, capture_output=True)

    return statistics.median(seconds(run, query) for query in queries)


def cold(data: Path, work: Path) -> None:
    """Time one search among a thousand photos: from a shell, and in a running process."""
    rows = read_rows(data / "flickr/test.jsonl")
    queries = [row.text for row in rows[:50]]
    folder = work / "thousand"
    index_of(folder, crossview.load_model(remember=True), rows)

    search = [*CROSSVIEW, "search", "--index", folder]
    transformers_s = median_command_s([sys.executable, "-c", peers.COLD_SCRIPT], queries[:5])
    our_s = median_command_s(search, queries[:5])
    print(f"cold: transformers {transformers_s:.2f} s, crossview {our_s:.2f} s")

    serve = [*CROSSVIEW, "serve", "--no-open", "--port=0", "--index", folder]
    with subprocess.Popen(serve, stderr=subprocess.DEVNULL) as server:
        time.sleep(12)  # for it to start, and look at its folders
        print(f"with serve running: {median_command_s(search, queries[:5]):.2f} s")
        server.terminate()

    index = crossview.Index(folder)
    warm_s = statistics.median(seconds(index.search, query) for query in queries)
    print(f"in a running process: {1000 * warm_s:.0f} ms")


def recall(data: Path, work: Path, kinds: list[str]) -> None:
    """Measure R@1 of the towers alone. The float32 peers compute the same vectors as the reference.

    Vectors are remembered, so only the first run is slow.
    """
    for kind in kinds:
        runtime = "reference" if kind == "reference" else None
        encoder = crossview.load_model(
            runtime=runtime, remember=True, fast=kind == "fast", dictionary=False
        )
        for manifest in ("flickr/test", "msrvtt/half-b-test"):
            rows = read_rows(data / f"{manifest}.jsonl")
            index = index_of(work / kind / manifest, encoder, rows)
            print(kind, manifest, "R@1", recall_at_one(index, rows), flush=True)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int, default=48, help="a multiple of 8")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--recall", nargs="+", choices=RECALL_KINDS, default=RECALL_KINDS)
    options = parser.parse_args()
    print(machine())

    rows = by_language(read_rows(options.data / "flickr/test.jsonl"))["en"]
    sources = [row.media for row in rows]
    with scratch_folder() as work:
        if "photos" in options.only:
            make_photos(sources[: options.photos], work / "photos")
            photos(work)
        elif "video" in options.only:
            make_photos(sources[:8], work / "photos")  # the models are warmed up on these
        if "video" in options.only:
            video(options.data, work)
        if "first" in options.only:
            first(sources[:12], work)
        if "cold" in options.only:
            cold(options.data, work)
        if "recall" in options.only:
            recall(options.data, work, options.recall)


if __name__ == "__main__":
    main()
