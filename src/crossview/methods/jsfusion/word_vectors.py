"""A network's own vocabulary, and word vectors for it from a GloVe text file."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from crossview.errors import UsageError
from crossview.methods.jsfusion.inputs import plain_words


def frequent_words(texts: Iterable[str], min_count: int) -> list[str]:
    """Return the words that occur at least `min_count` times in the texts, sorted."""
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(plain_words(text))
    return sorted(word for word, count in counts.items() if count >= min_count)


def read_glove(file: Path, vocabulary: Sequence[str], width: int) -> dict[int, np.ndarray]:
    """Return the vector (width,) of each word of the vocabulary that the file has, by its id.

    A word's id is its position in the vocabulary. If a word has several lines, the first counts.
    """
    word_ids = {word: word_id for word_id, word in enumerate(vocabulary)}
    vectors: dict[int, np.ndarray] = {}
    for line_number, line in enumerate(_lines_of(file), 1):
        word, _, rest = line.partition(" ")
        word_id = word_ids.get(word)
        if word_id is None or word_id in vectors:
            continue
        fields = rest.split()
        if not _continues_word(fields, width):
            vectors[word_id] = _parse_vector(fields, width, f"{file}, line {line_number}")
    if not vectors:
        raise UsageError(
            f"{file} has none of the captions' words; "
            "it should have a word and its numbers on each line."
        )
    return vectors


def _lines_of(file: Path) -> Iterator[str]:
    """Yield one line at a time, as the file can be 5 GB."""
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as lines:
            yield from lines
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None


def _continues_word(fields: list[str], width: int) -> bool:
    """Tell whether the fields after a line's first space begin with more of its word.

    GloVe has a few entries with spaces in them, such as ". . .".
    """
    if len(fields) <= width:
        return False
    last_character = fields[0][-1]
    return not last_character.isdigit()


def _parse_vector(fields: list[str], width: int, where: str) -> np.ndarray:
    if len(fields) != width:
        raise UsageError(f"{where}: {len(fields)} numbers, and word_width is {width}.")
    try:
        return np.array(fields, np.float32)
    except ValueError:
        raise UsageError(f"{where}: a word has to be followed by numbers only.") from None
