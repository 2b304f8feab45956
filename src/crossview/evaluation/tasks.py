"""Evaluation on captions (retrieval both ways) and on labels (zero-shot accuracy)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from crossview.data.labels import Label, read_labels
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.errors import CrossviewError, UsageError
from crossview.evaluation.comparison import mean_interval
from crossview.evaluation.items import Items
from crossview.evaluation.measures import Accuracy, Measured, Retrieval, measure_classification, measure_retrieval
from crossview.evaluation.report import Section, bar_chart, table, write_report
from crossview.index.index import Index
from crossview.index.scan import Failure
from crossview.models.encoder import Encoder
from crossview.storage import PathLike, absolute

TASKS = ("retrieval", "classification")


@dataclass(frozen=True)
class Evaluation:
    """Results by language."""

    retrieval: dict[str, Retrieval]
    classification: dict[str, Accuracy]
    failed: list[Failure]  # unreadable files, whose rows were left out

    def retrieval_table(self) -> list[tuple[object, ...]]:
        """A header, then the rows."""
        ways = [(each, "text → media", each) for each in self.retrieval.values()]
        ways += [(each, "media → text", each.to_text) for each in self.retrieval.values()]  # type: ignore[misc]
        rows = [(each.lang, each.count, name, way.r1, way.r5, way.r10, way.median_rank) for each, name, way in ways]
        return [("lang", "captions", "direction", "R@1", "R@5", "R@10", "median rank"), *rows]

    def classification_table(self) -> list[tuple[object, ...]]:
        rows = [(each.lang, each.count, each.accuracy, each.top5) for each in self.classification.values()]
        return [("lang", "files", "accuracy", "top 5"), *rows]


def evaluate(
    data: PathLike,
    model: PathLike | Encoder | None = None,
    task: str | None = None,
    reference: bool = False,
    labels: PathLike | None = None,
    index: PathLike | None = None,
    report: PathLike | None = None,
) -> Evaluation:
    """Measure a model on a manifest or a folder; with no task, on all that the data allows.

    reference computes everything in float32 with torch, and takes nothing from the index.
    labels is a table of the labels' names, with a column for each language.
    report is a folder to write evaluation.html to.
    """
    if task is not None and task not in TASKS:
        raise UsageError(f"There is no task {task!r}; choose {' or '.join(TASKS)}.")
    library = Index(index, model)
    rows = [row for row in read_rows(data, locate=Index(index).locate) if row.relevant]
    if any(row.split == "test" for row in rows):
        rows = [row for row in rows if row.split == "test"]
    captions = [row for row in rows if row.text and task != "classification"]
    labelled = [row for row in rows if row.label and task != "retrieval"]
    if not captions and not labelled:
        needs = {"retrieval": "text", "classification": "label", None: "text or label"}[task]
        raise UsageError(f"{data} has nothing to measure; it needs a column named {needs}.")
    choices = label_choices(labelled, labels)

    runtime = "reference" if reference else library.encoder.runtime_choice
    encoder = Encoder(library.encoder.model, runtime, remember=True)
    items = Items(encoder, None if reference else library.store)
    items.add(row.media for row in [*captions, *labelled])
    if not items.contents:
        raise CrossviewError(f"None of the media can be read; {items.failed[0].path}: {items.failed[0].cause}.")
    captions, labelled = ([row for row in part if row.media in items.contents] for part in (captions, labelled))
    result = Evaluation(
        measure_retrieval(captions, items.contents, items.__getitem__, encoder.encode_text),
        measure_classification(labelled, items.contents, items.__getitem__, encoder.encode_text, choices),
        items.failed,
    )
    if report is not None:
        absolute(report).mkdir(parents=True, exist_ok=True)
        summary = f"{encoder.model.name} on {data}. The bars show 95% intervals."
        write_report(absolute(report) / "evaluation.html", "Evaluation", summary, _sections(result))
    return result


def _sections(result: Evaluation) -> Iterator[Section]:
    def section(title: str, measured: Mapping[str, Measured], rows: list[tuple[object, ...]]) -> Section:
        bars = [mean_interval(100.0 * (each.ranks == 1), each.items) for each in measured.values()]
        chart = bar_chart(list(measured), {"model": bars}, "right at the first try (%)")
        return Section(title, chart + table(list(map(str, rows[0])), rows[1:]))

    if result.retrieval:
        yield section("Retrieval", result.retrieval, result.retrieval_table())
    if result.classification:
        yield section("Classification", result.classification, result.classification_table())


def label_choices(rows: Sequence[Row], names: PathLike | None) -> list[Label]:
    used = dict.fromkeys(row.label for row in rows if row.label)
    if names is None or not used:
        return [Label(label) for label in used]
    choices = read_labels(names)
    listed = {choice.label for choice in choices}
    if unknown := [row for row in rows if row.label not in listed]:
        raise UsageError(f"{unknown[0].source}: the label {unknown[0].label!r} is not in {names}.")
    return choices
