"""From a picture to its text: find the lines, put them in order, and read each one.

Pictures are uint8 RGB arrays (H, W, 3). `networks.py` says what a box is.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from crossview.models.ocr.files import ReaderFiles
from crossview.models.ocr.networks import Detector, Reading, Recognizer

# The detector's time goes with the area that it sees. An area also suits a very long screenshot.
_GLANCE_PIXELS = 480 * 360
_MAX_PIXELS = 1280 * 960
_MIN_PIXELS = 640 * 480  # small letters are found better if they are enlarged
_MAX_ENLARGEMENT = 2
_MAX_LINES = 500  # bounds the time that one picture takes

_MIN_CONFIDENCE = 0.6
_SURE_CONFIDENCE = 0.9
_MIN_CHARACTERS_PER_SQUARE = 0.6  # of a line as wide as high; with fewer, some were passed over
_UPRIGHT_FROM_RATIO = 1.5  # a box that is so much higher than wide holds a line that runs downward

_MIN_WORD_RATIO = 1.4  # the detector takes many a squarish blob for one character
_CHANGED_LEVEL = 48  # of 255
_MAX_CHANGED_PIXELS = 3


@dataclass(frozen=True)
class Glance:
    """A small copy of a picture, and where the detector sees text in that."""

    grey: np.ndarray  # (h, w)
    is_text: np.ndarray  # (h, w)

    @property
    def has_text(self) -> bool:
        """Whether the detector found any line."""
        return bool(self.is_text.any())

    def shows_same_text(self, other: "Glance") -> bool:
        """Compare two frames only where either has text, as a speaker may move beside a slide."""
        if self.grey.shape != other.grey.shape:
            return False
        is_changed = cv2.absdiff(self.grey, other.grey) > _CHANGED_LEVEL
        if self.has_text or other.has_text:
            is_changed &= self.is_text | other.is_text
        return bool(is_changed.sum() <= _MAX_CHANGED_PIXELS)


class TextReader:
    """Reads the text in pictures. One thread may use it at a time."""

    def __init__(self, files: ReaderFiles) -> None:
        self._detector = Detector(files.detector)
        self._recognizers = [Recognizer(file) for file in files.recognizers]

    def glance(self, picture: np.ndarray) -> Glance:
        """Look for text at a small size, which takes a fraction of the time of `read`."""
        scale = min(1, _scale_to(_GLANCE_PIXELS, picture))
        size = [math.ceil(side * scale) for side in picture.shape[1::-1]]
        small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        is_text = np.zeros(small.shape[:2], np.uint8)
        for box in self._detector.boxes(small, 1):
            sides = _size_of(box)
            if max(sides) >= _MIN_WORD_RATIO * min(sides):
                cv2.fillConvexPoly(is_text, box.round().astype(np.int32), (1,))
        return Glance(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), is_text > 0)

    def read(self, picture: np.ndarray) -> str:
        """Return a picture's text, with a line for each that it has, in reading order."""
        enlargement = np.clip(_scale_to(_MIN_PIXELS, picture), 1, _MAX_ENLARGEMENT)
        scale = min(enlargement, _scale_to(_MAX_PIXELS, picture))
        boxes = _in_reading_order(self._detector.boxes(picture, scale))
        lines = [_cut_out(picture, box) for box in boxes[:_MAX_LINES]]
        readings = read_lines(lines, self._recognizers)
        legible = [reading.text for reading in readings if reading.confidence >= _MIN_CONFIDENCE]
        return "\n".join(text for text in legible if text)


def read_lines(lines: list[np.ndarray], recognizers: list[Recognizer]) -> list[Reading]:
    """Read each line with the recognizer that makes most of it.

    The first recognizer reads them all, and the others those that it is unsure of. One that does
    better there gets the rest too: the first may be sure of a price, and pass over the word beside.
    """
    first, *others = recognizers
    readings = [_read_either_way_up(line, first) for line in lines]
    for recognizer in others:
        doubtful = [n for n, line in enumerate(lines) if _is_doubtful(readings[n], line)]
        attempts = {number: recognizer.read(lines[number]) for number in doubtful}
        if not any(_is_clearly_better(attempts[n], readings[n]) for n in doubtful):
            continue
        for number, line in enumerate(lines):
            attempt = attempts.get(number) or recognizer.read(line)
            if attempt.evidence > readings[number].evidence:
                readings[number] = attempt
    return readings


def _read_either_way_up(line: np.ndarray, recognizer: Recognizer) -> Reading:
    reading = recognizer.read(line)
    if reading.confidence >= _SURE_CONFIDENCE:
        return reading
    turned = recognizer.read(cv2.rotate(line, cv2.ROTATE_180))
    return turned if _is_clearly_better(turned, reading) else reading


def _is_doubtful(reading: Reading, line: np.ndarray) -> bool:
    height, width, _ = line.shape
    is_sparse = len(reading.text) < _MIN_CHARACTERS_PER_SQUARE * width / height
    return is_sparse or reading.confidence < _SURE_CONFIDENCE


def _is_clearly_better(attempt: Reading, reading: Reading) -> bool:
    return attempt.confidence >= _SURE_CONFIDENCE and attempt.evidence > reading.evidence


def _scale_to(pixel_count: int, picture: np.ndarray) -> float:
    height, width, _ = picture.shape
    return math.sqrt(pixel_count / (height * width))


def _size_of(box: np.ndarray) -> tuple[int, int]:
    """Return a box's width and height."""
    top_left, top_right, _, bottom_left = box
    return math.ceil(math.dist(top_left, top_right)), math.ceil(math.dist(top_left, bottom_left))


def _runs_downward(box: np.ndarray) -> bool:
    width, height = _size_of(box)
    return height >= _UPRIGHT_FROM_RATIO * width


def _cut_out(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return a box's pixels as a level line."""
    if _runs_downward(box):
        box = np.roll(box, -1, axis=0)
    width, height = _size_of(box)
    level_box = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    transform = cv2.getPerspectiveTransform(box.astype(np.float32), level_box)
    return cv2.warpPerspective(
        picture, transform, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def _in_reading_order(boxes: list[np.ndarray]) -> list[np.ndarray]:
    """Put level lines in rows from the top, and then those that run downward from the right."""
    columns = [box for box in boxes if _runs_downward(box)]
    columns.sort(key=lambda box: -box[:, 0].mean())
    level = [box for box in boxes if not _runs_downward(box)]
    return [*_row_by_row(level), *columns]


def _row_by_row(boxes: list[np.ndarray]) -> list[np.ndarray]:
    if not boxes:
        return []
    # A page may lie at an angle, so positions are measured along its lines and across them.
    along = np.sum([box[1] - box[0] for box in boxes], axis=0)
    along /= np.linalg.norm(along)
    across = np.array([-along[1], along[0]])

    rows: list[list[np.ndarray]] = []
    row_bottom = -math.inf
    for box in sorted(boxes, key=lambda box: box.mean(axis=0) @ across):
        middle = box.mean(axis=0) @ across
        if middle > row_bottom:
            rows.append([])
            row_bottom = middle + _size_of(box)[1] / 3
        rows[-1].append(box)

    ordered = []
    for row in rows:
        ordered += sorted(row, key=lambda box: box[0] @ along)
    return ordered
