"""Measure search in many languages with no training, and how well it tells found from not found.

Queries go through `Index.search`. With --keep, a second run reuses the indexes.
"""

import json
import random
import runpy
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

import numpy as np
from common import arguments, by_language, index_of, machine, percent, scratch_folder
from search_quality import recall_at_one

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.evaluation.items import Items
from crossview.index.search.confidence import description_line
from crossview.index.search.priors import Priors
from crossview.index.search.ranking import Ranking
from crossview.index.snapshot.gallery import Gallery
from crossview.methods.cclm.dictionary.recipe import DictionaryRecipe
from crossview.methods.cclm.settings import DICTIONARY_PRESET, CrossViewSettings
from crossview.models.blank import blank_vector
from crossview.models.dictionary.identifier import Identifier
from crossview.models.dictionary.table import Table
from crossview.training.recipe import Outcome

NAME_LANGUAGES = ("ar", "bn", "cs", "de", "hi", "ja", "ko", "ru", "th", "tr", "vi", "zh", "en")
ABSENT_FROM_DISHES = ("dog", "lizard", "turtle", "spider")
SHORT_KOREAN_QUERIES = (
    "강아지 고양이 바다 자전거 아기 생일 결혼식 등산 노을 꽃 자동차 기차 비행기 눈사람 수영장 "
    "축구 캠핑 케이크 커피 공원 다리 할머니 가족 졸업식 우산 토끼 말 새 불꽃놀이 단풍"
).split()
RARER_COUNT = 50  # of the kind that a lopsided library has few of
LOPSIDED_DRAWS = 10


@dataclass(frozen=True)
class Bench:
    """The data, a folder for the indexes, and the model that is measured."""

    data: Path
    work: Path
    encoder: crossview.Encoder

    def rows(self, *manifests: str) -> list[Row]:
        """Return the rows of some manifests together."""
        rows = []
        for manifest in manifests:
            rows += read_rows(self.data / f"{manifest}.jsonl")
        return rows

    def index(self, name: str, rows: Sequence[Row]) -> crossview.Index:
        """Return an index of the rows' files."""
        return index_of(self.work / name, self.encoder, rows)


def print_with_mean(title: str, figures: dict[str, str]) -> None:
    """Print a figure for each language, and the mean of all but English."""
    others = [float(figure) for lang, figure in figures.items() if lang != "en"]
    cells = [f"{lang} {figure}" for lang, figure in figures.items()]
    print(f"{title}:", *cells, f"| mean without en {np.mean(others):.1f}", flush=True)


# Finding


def captions(bench: Bench) -> None:
    """Print R@1 for the captions of 1,000 photos, and how often the first hit is confident."""
    rows = bench.rows("flickr/test", "flickr/test-more")
    index = bench.index("photos", rows)
    recalls = {}
    confident_shares = {}
    for lang, rows_in_lang in by_language(rows).items():
        hits = [index.search(row.text, k=1)[0] for row in rows_in_lang]
        recalls[lang] = percent(row.media == hit.path for row, hit in zip(rows_in_lang, hits))
        confident_shares[lang] = percent(hit.confident for hit in hits)
    print_with_mean("captions, R@1", recalls)
    print_with_mean("captions, first hit confident", confident_shares)


def names(bench: Bench) -> None:
    """Print R@1 for the names of 500 things."""
    rows = bench.rows("things/words")
    index = bench.index("things", rows)
    asked_rows = [row for row in rows if row.lang in NAME_LANGUAGES]
    print_with_mean("names, R@1", recall_at_one(index, asked_rows))


def clips(bench: Bench) -> None:
    """Print R@1 for the captions of 500 clips."""
    rows = bench.rows("msrvtt/half-b-test")
    print_with_mean("clips, R@1", recall_at_one(bench.index("clips", rows), rows))


# The line between found and not found


def read_kinds(bench: Bench) -> list[dict]:
    """Return everyday words, each with its language and all the photos of that kind."""
    lines = (bench.data / "things/kinds.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def kinds(bench: Bench) -> None:
    """Print the F1 of the confident hits for everyday words."""
    index = bench.index("things", bench.rows("things/words"))
    f1s: dict[str, list[float]] = {}
    for kind in read_kinds(bench):
        right = {bench.data / "things" / photo for photo in kind["right"]}
        found = {hit.path for hit in index.search(kind["text"], k=500) if hit.confident}
        f1s.setdefault(kind["lang"], []).append(2 * len(found & right) / (len(found) + len(right)))
    means = {lang: round(100 * float(np.mean(values)), 1) for lang, values in f1s.items()}
    print(f"kinds, F1: {means} | mean {np.mean(list(means.values())):.1f}")


def absent(bench: Bench) -> None:
    """Print how often a library of dishes has a confident hit for what it does not hold."""
    index = bench.index("dishes", bench.rows("dishes/test"))
    all_kinds = read_kinds(bench)
    english = [kind for kind in all_kinds if kind["lang"] == "en"]
    absent_photos = [kind["right"] for kind in english if kind["text"] in ABSENT_FROM_DISHES]
    words = [kind["text"] for kind in all_kinds if kind["right"] in absent_photos]
    mistaken = [word for word in words if index.search(word, k=1)[0].confident]
    print(f"among dishes, {len(mistaken)} of {len(words)} words have a confident hit:", *mistaken)

    shares = {}
    for lang, rows in by_language(bench.rows("flickr/test", "flickr/test-more")).items():
        shares[lang] = percent(index.search(row.text, k=1)[0].confident for row in rows[:200])
    print_with_mean("captions among dishes, first hit confident", shares)


def writing(bench: Bench) -> None:
    """Print how many short Korean queries bring a picture of writing first."""
    photo_rows = bench.rows("flickr/test")
    sign_rows = bench.rows("signs/signs")
    photos = bench.index("photos", photo_rows)
    if not (bench.work / "with-signs").exists():
        shutil.copytree(photos.folder, bench.work / "with-signs")
    index = bench.index("with-signs", photo_rows + sign_rows)
    signs = {row.media for row in sign_rows}
    mistaken = [word for word in SHORT_KOREAN_QUERIES if index.search(word, k=1)[0].path in signs]
    print(f"{len(mistaken)} of {len(SHORT_KOREAN_QUERIES)} bring writing first:", *mistaken)


# Photos and clips in one list


def lopsided(bench: Bench) -> None:
    """Print the R@1 that each kind loses when 50 of one kind join many of the other.

    This ranks as a search does, without making an index for each draw of 50.
    """
    photo_rows = bench.rows("flickr/test")
    clip_rows = bench.rows("msrvtt/half-b-test")
    items = {}
    for name, rows in [("photos", photo_rows), ("clips", clip_rows)]:
        stored = Items(bench.encoder, bench.index(name, rows).store)
        stored.add(row.media for row in rows)
        items |= {row.media: stored.of(row) for row in rows}

    def recall(rows: Sequence[Row], files: list[Path]) -> float:
        gallery = Gallery.of([items[file] for file in files])
        is_first = []
        for row, query in zip(rows, bench.encoder.encode_text([row.text for row in rows])):
            line = description_line(bench.encoder, row.text)
            priors = Priors.of(gallery, line.found_from, blank_vector(bench.encoder.model))
            (first,) = Ranking(gallery, query, priors=priors).top(np.ones(len(files), bool), 1)
            is_first.append(files[first] == row.media)
        return 100 * float(np.mean(is_first))

    for lang in ("en", "zh"):
        for name, rarer, commoner in [
            ("clips", clip_rows, photo_rows),
            ("photos", photo_rows, clip_rows),
        ]:
            common_files = list(dict.fromkeys(row.media for row in commoner))
            rare_rows = by_language(rarer)[lang]
            random.Random(0).shuffle(rare_rows)
            rare_losses = []
            common_losses = []
            for draw in range(LOPSIDED_DRAWS):
                drawn = rare_rows[draw * RARER_COUNT : (draw + 1) * RARER_COUNT]
                asked = by_language(commoner)[lang][draw::LOPSIDED_DRAWS]
                rare_files = [row.media for row in drawn]
                both = rare_files + common_files
                rare_losses.append(recall(drawn, rare_files) - recall(drawn, both))
                common_losses.append(recall(asked, common_files) - recall(asked, both))
            print(
                f"{lang}: {RARER_COUNT} {name} among {len(common_files)} others lose "
                f"{np.mean(rare_losses):.1f}, and those lose {np.mean(common_losses):.1f}"
            )


# What each part of the dictionary adds


class WithShippedTable(DictionaryRecipe):
    """The recipe without its slow first step, which no ablation changes."""

    settings_type = CrossViewSettings
    presets = MappingProxyType({"default": DICTIONARY_PRESET})

    def compile_table(self) -> tuple[Identifier, Table]:
        shipped = crossview.load_model().model.dictionary
        return shipped.identifier, shipped.table


class WithoutGlosses(WithShippedTable):
    """The recipe with word vectors of zero. No gloss then helps, and only the shifts are left."""

    def finish(self) -> Outcome:
        self.bag.tower_vectors.zero_()
        self.bag.changes.zero_()
        return super().finish()


ABLATIONS = {
    "shifts": (WithoutGlosses, {"steps": 1}),
    "untrained": (WithShippedTable, {"steps": 1, "learning_rate": 1e-12}),
    "anchor": (WithShippedTable, {"contrast": False}),
}


def train_ablation(name: str, texts: Path, work: Path) -> Path:
    """Train one ablation on the shipped dictionary's texts, unless that was done before."""
    recipe, settings = ABLATIONS[name]
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts/make_dictionary.py"))
    out = work / name
    with tempfile.TemporaryDirectory() as unpacked:
        files = script["unpack_all"](texts, Path(unpacked))
        crossview.train(recipe, files, out, settings=settings, resume=True)
    return out


def main() -> None:
    """Run the chosen parts, or all of them."""
    functions = (captions, names, clips, kinds, absent, writing, lopsided)
    parts = {function.__name__: function for function in functions}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model", help="a model to measure in place of the default one")
    parser.add_argument("--plain", action="store_true", help="measure without the dictionary")
    parser.add_argument("--ablation", choices=ABLATIONS, help="train and measure this variant")
    parser.add_argument("--keep", type=Path, help="a folder to keep the indexes in")
    options = parser.parse_args()
    print(machine())

    with scratch_folder() as scratch:
        work = options.keep or scratch
        model = options.model
        if options.ablation:
            model = train_ablation(options.ablation, options.data / "open-text", work)
        encoder = crossview.load_model(model, remember=True, dictionary=not options.plain)
        for name in options.only:
            parts[name](Bench(options.data, work, encoder))


if __name__ == "__main__":
    main()
