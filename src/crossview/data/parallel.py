"""Parallel text: sentences with their translations."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crossview.data.manifests import parse_manifest, read_records
from crossview.data.rows import UNKNOWN_LANGUAGE, Row, language_code
from crossview.data.splits import MIN_HELD_OUT_GROUPS, VALIDATION_SPLITS
from crossview.data.tables import RowBudget
from crossview.errors import UsageError

HELD_OUT_PAIRS = 80  # of each language; each is encoded three times


@dataclass(frozen=True, slots=True)
class SentencePair:
    """If one side is English, it is the translation."""

    source: str
    text: str
    lang: str
    translation: str
    translation_lang: str
    group: str | None = None
    split: str | None = None

    @property
    def cluster(self) -> str:
        return self.group or self.translation.casefold()

    @property
    def question_and_answer(self) -> tuple[str, str]:
        return self.text, self.translation


def read_pairs(path: Path) -> list[SentencePair] | None:
    """None if the file is other data."""
    if not path.is_file() or not _is_parallel_text(path):
        return None
    pairs = []
    budget = RowBudget(path)
    for where, cells in read_records(path):
        for column in ("text", "translation"):
            if not isinstance(cells.get(column), str | int | float):
                raise UsageError(f"{path}, {where}: the row has no {column}.")
        text, translation = (
            unicodedata.normalize("NFC", str(cells[side])) for side in ("text", "translation")
        )
        lang = language_code(str(cells.get("lang") or cells.get("language") or UNKNOWN_LANGUAGE))
        other = language_code(
            str(cells.get("translation_lang") or (UNKNOWN_LANGUAGE if lang == "en" else "en"))
        )
        sides = (
            (translation, other, text, lang) if lang == "en" else (text, lang, translation, other)
        )
        group, split = (
            str(cells[column]).lower() if column in cells else None for column in ("group", "split")
        )
        source = f"{path}, {where}"
        budget.charge([source, text, translation, group, split])
        pairs.append(SentencePair(source, *sides, group, split))
    return pairs


def _is_parallel_text(path: Path) -> bool:
    has_translations = False
    for _, cells in read_records(path):
        if "media" in cells:
            return False
        has_translations = has_translations or "translation" in cells or "translation_lang" in cells
    return has_translations


def hold_out_pairs(
    pairs: Sequence[SentencePair], share: float, seed: int
) -> tuple[list[SentencePair], list[SentencePair]]:
    """(training pairs, held-out pairs). Pairs that share a translation or a `group` stay together.

    The training pairs come in an order in which languages take turns, and a translation is soon used again.
    """
    clusters = defaultdict(list)
    for pair in pairs:
        clusters[pair.cluster].append(pair)
    groups = [group for group in clusters.values() if all(pair.split != "test" for pair in group)]
    is_marked = any(pair.split in VALIDATION_SPLITS for pair in pairs)
    counts = Counter(pair.lang for pair in pairs)
    wanted = Counter(
        {lang: min(round(share * count), HELD_OUT_PAIRS) for lang, count in counts.items()}
    )
    fewest = min(MIN_HELD_OUT_GROUPS, len(groups) // 3) if share else 0
    training, held_out, turns = [], [], Counter[str]()
    for place, number in enumerate(np.random.default_rng(seed).permutation(len(groups))):
        group = groups[number]
        if is_marked:
            held = [pair for pair in group if pair.split in VALIDATION_SPLITS]
        else:  # a few pairs of a large group, so that it takes several groups
            is_wanted = place < fewest or (
                place < len(groups) / 2 and any(wanted[pair.lang] > 0 for pair in group)
            )
            held = group[: HELD_OUT_PAIRS // 4] if is_wanted else []
        if held:
            held_out += held
            wanted.subtract(pair.lang for pair in held)
            continue
        for pair in group:
            turns[pair.lang] += 1
            training.append((turns[pair.lang], pair))
    return [pair for _, pair in sorted(training, key=lambda entry: entry[0])], held_out


def translated(rows: Sequence[Row], file: Path) -> list[Row]:
    """The rows with English texts: from parallel text, or from a copy of their own file in English."""
    if (pairs := read_pairs(file)) is not None:
        english = {pair.text: pair.translation for pair in pairs}
        if lacking := [row for row in rows if row.text not in english and row.lang != "en"]:
            raise UsageError(f"{lacking[0].source}: {file} has no translation of this row.")
        return [replace(row, text=english.get(row.text or "", row.text)) for row in rows]
    copies = parse_manifest(file)
    if len(copies) != len(rows):
        raise UsageError(
            f"{file} has {len(copies):,} rows, and the file that it translates has {len(rows):,}."
        )
    for row, copy in zip(rows, copies):
        if row.media.name != copy.media.name:
            raise UsageError(f"{copy.source} is about another picture than {row.source}.")
    return [replace(row, text=copy.text) for row, copy in zip(rows, copies)]
