"""A run from start to end: check the output folder, prepare, fit, measure, save."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast_object_list
from filelock import FileLock, Timeout

from crossview.errors import UsageError
from crossview.evaluation.report import Section, line_chart, table, write_report
from crossview.media.walk import Walk
from crossview.models.folders import save_model
from crossview.models.parts import Model
from crossview.progress import say, show_progress
from crossview.storage import OWN_FOLDER_MARK, check_own_folder, digest, read_json, write_json
from crossview.training.budget import Budget
from crossview.training.loop import CHECKPOINT, fit
from crossview.training.metrics import read_metrics
from crossview.training.recipe import Job, Outcome, Recipe, Verdict
from crossview.training.settings import Settings

_HASHED_BYTES = 256 << 20  # of each data file; its size stands for the rest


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
        "data": [_data_hash(path) for path in data],
        "val": _data_hash(val) if val else None,
        "from": {name: part.fingerprint for name, part in start.parts.items()} if start else None,
    }

    def agreed(make: Callable[[], Any]) -> Any:
        return broadcast_object_list([make() if accelerator.is_main_process else None])[0]

    def decide(name: str, make: Callable[[], Any]) -> Any:
        if name not in decisions:
            decisions[name] = agreed(make)
        return decisions[name]

    decisions = agreed(lambda: _earlier_decisions(out, record, resume))
    if agreed((out / "config.json").exists):
        say(f"{out} is finished already.")
        return Trained(out, **read_json(out / "report.json")) if accelerator.is_main_process else None

    with contextlib.ExitStack() as stack:
        if accelerator.is_main_process:
            stack.enter_context(_claimed(out))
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


def _data_hash(path: Path) -> str:
    if path.is_dir():
        return digest(
            [(found.relative, found.size) for found in sorted(Walk(path))],
            sorted((tar.name, tar.stat().st_size) for tar in path.glob("*.tar*")),
        )
    with path.open("rb") as file:
        return digest(hashlib.sha256(file.read(_HASHED_BYTES)).hexdigest(), path.stat().st_size)


def _earlier_decisions(out: Path, record: dict[str, Any], resume: bool) -> dict[str, Any]:
    """Refuse an output folder that is not ours to write to."""
    check_own_folder(out)
    if not out.exists() or (out.is_dir() and not any(out.glob("[!.]*"))):
        return {}
    if not (out / "run.json").is_file() or not (out / OWN_FOLDER_MARK).exists():
        raise UsageError(f"{out} holds something else; give --out a new folder.")
    if not resume:
        if (out / "config.json").exists():
            raise UsageError(f"{out} holds a finished model; give --out a new folder.")
        raise UsageError(f"{out} holds an unfinished run; add --resume, or give --out a new folder.")
    earlier = read_json(out / "run.json")
    free = {"chunk_size", "checkpoint_seconds"}  # so that a run can go on with less memory
    changed = [key for key in record if key != "settings" and earlier.get(key) != record[key]]
    changed += [k for k, value in record["settings"].items() if k not in free and earlier["settings"].get(k) != value]
    if changed:
        raise UsageError(
            f"The run in {out} had another {changed[0]}, so it cannot be resumed; give --out a new folder."
        )
    return earlier["decisions"]


@contextlib.contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """Hold the folder against a second run. If we made it and fail before any training, it goes again."""
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise UsageError(f"Another run is writing to {out}.") from None
    try:
        (out / OWN_FOLDER_MARK).touch()
        yield
    finally:
        lock.release()
        (out / ".lock").unlink(missing_ok=True)
        if not (out / "run.json").exists():
            (out / OWN_FOLDER_MARK).unlink(missing_ok=True)
            if is_new and not any(out.iterdir()):
                out.rmdir()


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
            "Settings", table(["setting", "value"], [(key, str(value)) for key, value in record["settings"].items()])
        ),
    ]
    write_report(out / "report.html", f"{out.name}: {outcome.verdict}", outcome.summary, sections)
    result = {"verdict": outcome.verdict, "summary": outcome.summary, "measurements": outcome.measurements}
    write_json(out / "report.json", result)
    save_model(out, outcome.start, outcome.parts, outcome.logit_scale, outcome.logit_bias)
    (out / CHECKPOINT).unlink(missing_ok=True)
    return Trained(out, outcome.verdict, outcome.summary, outcome.measurements)
