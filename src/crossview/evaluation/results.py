"""What an evaluation found, as tables and as the sections of a report."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from crossview.errors import Failure
from crossview.evaluation.comparison import Interval, coarser_clusters, mean_interval
from crossview.evaluation.measures import Accuracy, Measured, Retrieval
from crossview.evaluation.report import Section, bar_chart, table


@dataclass(frozen=True)
class Evaluation:
    """Results by language."""

    retrieval: dict[str, Retrieval]
    classification: dict[str, Accuracy]
    failed: list[Failure]  # unreadable files, whose rows were left out

    def retrieval_table(self) -> list[tuple[object, ...]]:
        """A header, then the rows."""
        ways = {"": "text → media", "to_text": "media → text"}
        ways |= {
            "first_stage": "text → media, first stage alone",
            "reranker_alone": "text → media, reranker alone",
        }
        rows = [
            (each.lang, each.count, name, way.r1, way.r5, way.r10, way.median_rank)
            for field, name in ways.items()
            for each in self.retrieval.values()
            if (way := getattr(each, field) if field else each)
        ]
        return [("lang", "captions", "direction", "R@1", "R@5", "R@10", "median rank"), *rows]

    def classification_table(self) -> list[tuple[object, ...]]:
        results = self.classification.values()
        rows = [
            (each.lang, each.count, each.accuracy, each.top5, each.baseline or 0.0)
            for each in results
        ]
        width = 4 + any(each.baseline is not None for each in results)
        return [row[:width] for row in [("lang", "rows", "accuracy", "top 5", "baseline"), *rows]]


def _right_at_first_try(measured: Measured) -> Interval:
    clusters = coarser_clusters(measured.items, measured.by_row.queries)
    return mean_interval(100.0 * (measured.ranks == 1), clusters)


def sections_of(result: Evaluation) -> Iterator[Section]:
    def sections(
        title: str, measured: Mapping[str, Measured], rows: list[tuple[object, ...]]
    ) -> Iterator[Section]:
        bars = {lang: _right_at_first_try(each) for lang, each in measured.items()}
        chart = bar_chart(list(bars), {"model": list(bars.values())}, "right at the first try (%)")
        yield Section(title, chart + table(rows[0], rows[1:]))
        if (english := bars.pop("en", [0])[0] / 100) and bars:
            shares = [
                (value / english, low / english, high / english)
                for value, low, high in bars.values()
            ]
            yield Section(
                f"{title} as a share of English",
                bar_chart(list(bars), {"model": shares}, "% of English"),
            )

    if result.retrieval:
        yield from sections("Retrieval", result.retrieval, result.retrieval_table())
    if result.classification:
        yield from sections("Accuracy", result.classification, result.classification_table())
