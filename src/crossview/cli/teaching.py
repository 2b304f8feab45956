"""The commands that train, adopt and export models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import crossview
from crossview.cli.options import AsJson, IndexFolder, Task
from crossview.cli.output import note, note_failures, show, show_json, show_table


def train(
    recipe: Annotated[
        str,
        Argument(
            help="contrastive, cross-view, fusion, sequence-fusion, multi-level, mae, or module:Class."
        ),
    ],
    data: Annotated[list[Path], Argument(help="Manifests, folders or WebDataset shards.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the model.")],
    start: Annotated[
        str | None, Option("--from", metavar="MODEL", help="The model to start from.")
    ] = None,
    preset: Annotated[str, Option(metavar="NAME", help="default, paper or tiny.")] = "default",
    task: Task = None,
    val: Annotated[
        Path | None, Option(metavar="DATA", help="Measure on this, and hold nothing out.")
    ] = None,
    minutes: Annotated[float | None, Option(metavar="N", help="Finish within this time.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Settings in TOML or JSON.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the unfinished run in --out.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Teach a model your pictures and words, and measure what it gained."""
    from crossview.training.settings import parse_assignments

    settings = parse_assignments(assignments or [])
    trained = crossview.train(
        recipe,
        data,
        out,
        start=start,
        preset=preset,
        task=task,
        val=val,
        minutes=minutes,
        config=config,
        settings=settings,
        resume=resume,
    )
    if trained is None:
        return
    if as_json:
        show_json(trained)
        return
    show(trained.summary)
    rows = [
        (
            each["group"],
            each["count"],
            each["before"],
            each["after"],
            "{:+.1f} to {:+.1f}".format(*each["change_interval"]),
        )
        for each in trained.measurements
        if "change_interval" in each
    ]
    if rows:
        show_table([("right at first (%)", "rows", "before", "after", "change (95%)"), *rows])
    if alone := [
        (e["group"], e["count"], e["after"])
        for e in trained.measurements
        if "after" in e and "before" not in e
    ]:
        show_table([("", "rows", "right at first (%)"), *alone])
    show(f"Report: {trained.report}")


def use(
    model: Annotated[str, Argument(help="A model folder or a hub name.")],
    force: Annotated[
        bool, Option("--force", help="Even if it measured worse, or drives are away.")
    ] = False,
    index_folder: IndexFolder = None,
    as_json: AsJson = False,
) -> None:
    """Search with this model from now on."""
    adoption = crossview.Index(index_folder).use(model, force)
    note_failures(adoption.failed)
    note(
        f"Searching with {adoption.model}. Changed: {' and '.join(adoption.changed) or 'nothing'}; "
        f"{adoption.encoded:,} files encoded."
    )
    if as_json:
        show_json(adoption)


def export(
    model: Annotated[str, Argument(help="A tuned SigLIP or CLIP.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the checkpoint.")],
) -> None:
    """Save a tuned model in the format of transformers."""
    note(f"Saved {crossview.export_model(model, out)}.")
