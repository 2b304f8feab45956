"""Indexing and query speed beside a plain transformers float32 loop, and peak memory."""

import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from common import arguments, by_language, index_of, machine
from PIL import Image

import crossview
from crossview.data.manifests import read_rows
from crossview.models.sources import DEFAULT_MODEL
from crossview.models.text import clean_text


def seconds(work: Callable[..., object], *inputs: object) -> float:
    started = time.perf_counter()
    work(*inputs)
    return time.perf_counter() - started


def make_photos(sources: list[Path], folder: Path) -> None:
    """12 megapixels with sensor-like noise, which brings the files to a phone's 3 to 4 MB."""
    folder.mkdir()
    noise = np.random.default_rng(0).normal(0, 5, (3000, 4000, 1)).astype(np.int16)
    for source in sources:
        large = np.asarray(Image.open(source).convert("RGB").resize((4000, 3000), Image.Resampling.BILINEAR))
        Image.fromarray((large + noise).clip(0, 255).astype(np.uint8)).save(folder / source.name, quality=92)


def peak_memory_gb(folders: list[Path], index: Path) -> float:
    """In a process of its own. Linux only."""
    library = crossview.Index(index)
    library.add(folders)
    library.search("a dog")
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def main() -> None:
    import torch
    from transformers import AutoModel, AutoProcessor

    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int, default=48)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rows = by_language(read_rows(options.data / "flickr/test.jsonl"))["en"]
    theirs, processor = (AutoModel.from_pretrained(DEFAULT_MODEL).eval(), AutoProcessor.from_pretrained(DEFAULT_MODEL))
    ours = crossview.load_model()
    print(machine(), "|", ours.runtime(ours.model.image).name, "|", ours.runtime(ours.model.text).name)

    @torch.inference_mode()
    def plain_loop(files: list[Path]) -> None:
        for start in range(0, len(files), 8):
            pictures = [Image.open(file).convert("RGB") for file in files[start : start + 8]]
            theirs.get_image_features(**processor(images=pictures, return_tensors="pt"))

    @torch.inference_mode()
    def plain_query(text: str) -> None:
        tokens = processor(text=[clean_text(text)], padding="max_length", max_length=64, return_tensors="pt")
        theirs.get_text_features(input_ids=tokens["input_ids"])

    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        make_photos([row.media for row in rows[: options.photos]], folder := work / "large")
        files = sorted(folder.iterdir())
        plain_loop(files[:2])
        crossview.Index(work / "warm", ours).add(files[:2])
        for number in range(options.rounds):  # in turn, so that a drifting machine slows both alike
            index = crossview.Index(work / f"round{number}", ours)
            plain_s, our_s = seconds(plain_loop, files), seconds(index.add, [folder])
            rates = f"transformers {len(files) / plain_s:.2f}/s, crossview {len(files) / our_s:.2f}/s"
            print(f"indexing 12-megapixel JPEGs: {rates}, {plain_s / our_s:.2f}x")
        unchanged = index.add([folder]).encoded
        renamed = index.add([folder := folder.rename(work / "renamed")]).encoded
        print(f"encoded by a second add: {unchanged} unchanged, {renamed} renamed")

        index_of(work / "thousand", crossview.load_model(remember=True), rows)
        index = crossview.Index(work / "thousand", ours)  # this encoder remembers nothing
        timings: dict[Callable[[str], object], list[float]] = {plain_query: [], index.search: []}
        for start in range(0, 90, 30):
            for ask, taken in timings.items():
                taken += [seconds(ask, row.text) for row in rows[start : start + 30]]
        plain_ms, our_ms = (1000 * statistics.median(taken) for taken in timings.values())
        print(f"median query: transformers' text encoder {plain_ms:.0f} ms, a whole search {our_ms:.0f} ms")

        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            peak = pool.submit(peak_memory_gb, [folder, options.data / "long", options.data / "awkward"], work / "peak")
            print(f"peak memory, indexing those, long/ and awkward/, and searching: {peak.result():.2f} GB")


if __name__ == "__main__":
    main()
