"""A run from start to end: check the output folder, prepare, fit, measure, save."""

import contextlib
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast_object_list

from crossview.evaluation.report import Section, line_chart, table, write_report
from crossview.models.folders import save_model
from crossview.models.parts import Model
from crossview.progress import say, show_progress
from crossview.storage import read_json, write_json
from crossview.training.budget import Budget
from crossview.training.loop import CHECKPOINT, fit
from crossview.training.metrics import read_metrics
from crossview.training.recipe import Job, Outcome, Recipe, Verdict
from crossview.training.run_folder import claimed, data_hash, earlier_decisions
from crossview.training.settings import Settings


@dataclass(frozen=True)
class Trained:
    """A finished model folder. It can be given wherever a model's name can."""

    folder: Path
    verdict: Verdict
    summary: str
    measurements: list[dict[str, Any]]

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def __fspath__(self) -> str:
        return str(self.folder)


def run_recipe(
    kind: type[Recipe],
    settings: Settings,
    data: list[Path],
    val: Path | None,
    start: Model | None,
    budget: Budget,
    out: Path,
    resume: bool,
    task: str | None,
) -> Trained | None:
    """Returns None in all processes but the main one."""
    accelerator = _accelerator(settings)
    if not accelerator.is_main_process:
        show_progress(False)
    record: dict[str, Any] = {
        "recipe": kind.__qualname__,
        "task": task,
        "settings": settings.model_dump(mode="json"),
        "data": [data_hash(path) for path in data],
        "val": data_hash(val) if val else None,
        "from": {name: part.fingerprint for name, part in start.parts.items()} if start else None,
    }

    def agreed(make: Callable[[], Any]) -> Any:
        return broadcast_object_list([make() if accelerator.is_main_process else None])[0]

    def decide(name: str, make: Callable[[], Any]) -> Any:
        if name not in decisions:
            decisions[name] = agreed(make)
        return decisions[name]

    decisions = agreed(lambda: earlier_decisions(out, record, resume))
    if agreed((out / "config.json").exists):
        say(f"{out} is finished already.")
        return (
            Trained(out, **read_json(out / "report.json")) if accelerator.is_main_process else None
        )

    with contextlib.ExitStack() as stack:
        if accelerator.is_main_process:
            stack.enter_context(claimed(out))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        torch.manual_seed(settings.seed)  # every process builds the same first weights
        recipe = kind(Job(data, val, start, budget, scratch, decide, task), settings)
        streams = recipe.prepare()
        if accelerator.is_main_process:
            versions = {name: version(name) for name in ("crossview", "torch")}
            write_json(out / "run.json", record | {"decisions": decisions, "versions": versions})
        fit(recipe, streams, accelerator, out)
        if not accelerator.is_main_process:
            return None
        with torch.no_grad():
            return _save(recipe.finish(), record, out)


def _accelerator(settings: Settings) -> Accelerator:
    has_bf16 = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    use_bf16 = settings.precision == "bf16" or (settings.precision == "auto" and has_bf16)
    AcceleratorState._reset_state()  # it is one for the process, and would keep an earlier run's precision
    return Accelerator(
        mixed_precision="bf16" if use_bf16 else "no",
        cpu=int(os.environ.get("WORLD_SIZE", 1)) > 1 and not torch.cuda.is_available(),
        # The others wait while the main process extracts features.
        kwargs_handlers=[InitProcessGroupKwargs(backend=None, timeout=timedelta(days=2))],
    )


def _save(outcome: Outcome, record: dict[str, Any], out: Path) -> Trained:
    metrics = read_metrics(out)
    curves = {
        stream: [(line["step"], line["loss"]) for line in metrics if line["stream"] == stream]
        for stream in dict.fromkeys(line["stream"] for line in metrics)
    }
    sections = [
        *outcome.sections,
        Section("Loss", line_chart(curves, "step", "loss")),
        Section(
            "Settings",
            table(
                ["setting", "value"],
                [(key, str(value)) for key, value in record["settings"].items()],
            ),
        ),
    ]
    write_report(out / "report.html", f"{out.name}: {outcome.verdict}", outcome.summary, sections)
    result = {
        "verdict": outcome.verdict,
        "summary": outcome.summary,
        "measurements": outcome.measurements,
    }
    write_json(out / "report.json", result)
    save_model(out, outcome.start, outcome.parts, outcome.logit_scale, outcome.logit_bias)
    (out / CHECKPOINT).unlink(missing_ok=True)
    return Trained(out, outcome.verdict, outcome.summary, outcome.measurements)
