"""Finding the detector and the recognizers, on the hub or in a folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from crossview.errors import CrossviewError
from crossview.models.hub import sound_snapshot
from crossview.models.sources import is_hub_name
from crossview.storage import absolute

DEFAULT_DETECTOR = "PaddlePaddle/PP-OCRv6_small_det_onnx"
DEFAULT_RECOGNIZERS = (
    "PaddlePaddle/PP-OCRv6_small_rec_onnx",  # Latin letters, Chinese and Japanese
    "PaddlePaddle/korean_PP-OCRv5_mobile_rec_onnx",
    "PaddlePaddle/eslav_PP-OCRv5_mobile_rec_onnx",  # Russian, Ukrainian and Belarusian
)
GRAPH_FILE = "inference.onnx"
CONFIG_FILE = "inference.yml"  # lies beside a graph, and lists a recognizer's characters


@dataclass(frozen=True)
class ReaderFiles:
    """The ONNX files of one detector and of some recognizers."""

    detector: Path
    recognizers: list[Path]


def find_reader_files() -> ReaderFiles:
    """Return the networks that read text, and download those that are not here yet.

    `CROSSVIEW_TEXT_MODEL` names a recognizer to use beside the default ones. If it is a folder that
    also holds a detector, that folder's networks are the only ones.
    """
    folder = _chosen_folder()
    detectors = _graphs_in(folder, "det") if folder else []
    recognizers = _recognizers_in(folder) if folder else []
    if detectors:
        return ReaderFiles(detectors[0], recognizers)
    from_hub = [sound_snapshot(name, has_graph) / GRAPH_FILE for name in hub_names()]
    return ReaderFiles(from_hub[0], from_hub[1:] + recognizers)


def hub_names() -> list[str]:
    """List the models that reading text takes from the hub, with the detector first."""
    names = [DEFAULT_DETECTOR, *DEFAULT_RECOGNIZERS]
    folder = _chosen_folder()
    if folder and _graphs_in(folder, "det"):
        return []
    chosen = _chosen_name()
    if chosen and not folder and chosen not in names:
        names.append(chosen)
    return names


def has_graph(folder: Path, name: str) -> None:
    """Check that a download is one of PaddleOCR's exports. Raise FileNotFoundError if it is not."""
    (folder / GRAPH_FILE).stat()
    (folder / CONFIG_FILE).stat()


def _chosen_name() -> str:
    return os.environ.get("CROSSVIEW_TEXT_MODEL", "")


def _chosen_folder() -> Path | None:
    name = _chosen_name()
    if not name:
        return None
    if absolute(name).is_dir():
        return absolute(name)
    if not is_hub_name(name):
        raise CrossviewError(
            f"CROSSVIEW_TEXT_MODEL is {name}, which is neither a folder nor a hub name."
        )
    return None


def _recognizers_in(folder: Path) -> list[Path]:
    if (folder / GRAPH_FILE).is_file():
        return [folder / GRAPH_FILE]
    recognizers = _graphs_in(folder, "rec")
    if not recognizers:
        raise CrossviewError(
            f"CROSSVIEW_TEXT_MODEL is {folder}, which holds no recognizer, "
            f"such as PP-OCRv6_small_rec_onnx/{GRAPH_FILE}."
        )
    return recognizers


def _graphs_in(folder: Path, role: str) -> list[Path]:
    """List the graphs that have "det" or "rec" in their own name, or in that of their subfolder.

    The general ones come first: the name of one for a single script begins in lower case.
    """
    graphs = [*folder.glob(f"*{role}*.onnx"), *folder.glob(f"*{role}*/{GRAPH_FILE}")]
    return sorted(graphs, key=str)
