"""A network's own vocabulary, and word vectors for it from a GloVe text file."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from crossview.errors import UsageError
from crossview.methods.jsfusion.inputs import plain_words


def frequent_words(texts: Iterable[str], min_count: int) -> list[str]:
    counts = Counter(word for text in texts for word in plain_words(text))
    return sorted(word for word, count in counts.items() if count >= min_count)


def read_glove(file: Path, vocabulary: Sequence[str], width: int) -> dict[int, np.ndarray]:
    """By place in the vocabulary, for the words that the file has. It is read a line at a time, as it can be 5 GB."""
    places, vectors = {word: place for place, word in enumerate(vocabulary)}, {}
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as lines:
            for number, line in enumerate(lines, 1):
                word, _, rest = line.partition(" ")
                if word in places and places[word] not in vectors:
                    values = rest.split()
                    if (
                        len(values) > width and not values[0][-1].isdigit()
                    ):  # an entry with spaces in its word
                        continue
                    if len(values) != width:
                        raise UsageError(
                            f"{file}, line {number}: {len(values)} numbers, and word_width is {width}."
                        )
                    vectors[places[word]] = np.array(values, np.float32)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except UsageError:
        raise
    except ValueError:
        raise UsageError(
            f"{file}, line {number}: a word has to be followed by numbers only."
        ) from None
    if not vectors:
        raise UsageError(
            f"{file} has none of the captions' words; it should have a word and its numbers on each line."
        )
    return vectors
