"""The training loop."""

import math
import time
from collections import defaultdict
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import nn

from crossview.errors import CrossviewError, UsageError
from crossview.progress import Bar
from crossview.training.checkpoints import load_checkpoint, save_checkpoint
from crossview.training.gradients import backward
from crossview.training.metrics import MetricsLog
from crossview.training.recipe import Batch, Recipe
from crossview.training.settings import Settings
from crossview.training.streams import Draw, Stream

CHECKPOINT = "checkpoint.safetensors"
TRAINING_SHARE = 0.9  # of --minutes; the rest is for measuring and saving


def fit(recipe: Recipe, streams: Sequence[Stream], accelerator: Accelerator, out: Path) -> None:
    """Train from the checkpoint in `out`, or from the start, until the steps or the time run out."""
    if not streams:
        raise UsageError("There are too few rows to make a batch.")
    settings, module = recipe.settings, recipe.module.to(accelerator.device).train()
    optimizer = adamw(recipe)
    position = load_checkpoint(out / CHECKPOINT, module, optimizer, accelerator)
    sizes = [batch_size(stream, settings, accelerator.num_processes) for stream in streams]
    steps_an_epoch = sum(len(stream) // size for stream, size in zip(streams, sizes))
    steps = settings.steps or max(settings.min_steps, math.ceil(settings.epochs * steps_an_epoch))

    first_progress, started = position.progress, time.monotonic()
    saved_at, seconds_allowed = started, max(recipe.job.budget.until(TRAINING_SHARE), 1e-3)
    with (
        closing(_in_turn(streams, sizes, settings.seed, position.step, accelerator)) as batches,
        Bar(
            desc="Training", total=steps, initial=round(position.progress * steps), unit="step"
        ) as bar,
        closing(MetricsLog(out, position.step))
        if accelerator.is_main_process
        else nullcontext() as log,
    ):
        while position.progress < 1:
            stream, batch = next(batches)
            learning_rate = scheduled_rate(settings, position.progress, steps)
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * group["rate_factor"]

            optimizer.zero_grad()
            recipe.progress = position.progress
            terms = backward(recipe, batch, accelerator, position.step)
            loss = sum(terms.values())
            norm = nn.utils.clip_grad_norm_(module.parameters(), settings.clip_norm).item()
            position.step += 1
            if not math.isfinite(loss + norm):
                raise CrossviewError(
                    f"The loss or its gradient is not a number at step {position.step}, so no model was "
                    f"saved; try a learning_rate below {settings.learning_rate:g}, with a new --out."
                )
            optimizer.step()
            recipe.after_step()

            # The schedule follows the steps or the clock, whichever is further on, so a run that is short
            # of time still ends at a low rate. All processes go by the latest clock.
            clock = (
                first_progress
                + (1 - first_progress) * (time.monotonic() - started) / seconds_allowed
            )
            clock = (
                accelerator.gather(torch.tensor([clock], device=accelerator.device)).max().item()
            )
            position.progress = max(
                position.step / steps,
                clock if math.isfinite(seconds_allowed) else 0,
                position.progress,
            )

            bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
            bar.update(round(min(position.progress, 1) * steps) - bar.n)
            if log:
                values = {
                    **terms,
                    "loss": loss,
                    "learning_rate": learning_rate,
                    "gradient_norm": norm,
                }
                log.write(position.step, stream, values)
                if (
                    position.progress >= 1
                    or time.monotonic() - saved_at >= settings.checkpoint_seconds
                ):
                    save_checkpoint(out / CHECKPOINT, module, optimizer, position)
                    saved_at = time.monotonic()
    module.eval()


def adamw(recipe: Recipe) -> torch.optim.AdamW:
    """Only matrices decay: not biases, norms, single tokens or the temperature."""
    settings, members = recipe.settings, defaultdict(list)
    for name, parameter in recipe.module.named_parameters():
        if parameter.requires_grad:
            decay = settings.weight_decay if parameter.squeeze().ndim >= 2 else 0.0
            members[decay, recipe.rate_factor(name)].append(parameter)
    groups = [
        {"params": own, "weight_decay": decay, "rate_factor": factor}
        for (decay, factor), own in members.items()
    ]
    return torch.optim.AdamW(groups, settings.learning_rate, settings.betas, fused=True)


def scheduled_rate(settings: Settings, progress: float, steps: int) -> float:
    """A linear rise, and then a fall."""
    warmup = settings.warmup if settings.warmup < 1 else min(settings.warmup / steps, 0.5)
    if progress < warmup:
        return settings.learning_rate * min(1, (progress + 1 / steps) / warmup)
    if settings.schedule == "drops":
        drops = progress // (
            settings.drop_every if settings.drop_every < 1 else settings.drop_every / steps
        )
        return settings.learning_rate * settings.drop_factor**drops
    fallen = (progress - warmup) / (1 - warmup)
    return settings.learning_rate * (
        1 - fallen if settings.schedule == "linear" else (1 + math.cos(math.pi * fallen)) / 2
    )


def batch_size(stream: Stream, settings: Settings, processes: int) -> int:
    """No larger than the data, and the same number on every process."""
    size = min(settings.batch_size, len(stream)) // processes * processes
    if size < 2:
        raise UsageError(f"There are too few {stream.name} ({len(stream)}) to make a batch.")
    return size


def _in_turn(
    streams: Sequence[Stream], sizes: Sequence[int], seed: int, step: int, accelerator: Accelerator
) -> Generator[tuple[str, Batch], None, None]:
    """A batch from each stream in turn, from this step on. The next one loads while this one is used."""
    sources = [
        stream.batches(
            Draw(
                seed + turn,
                size,
                len(range(turn, step, len(streams))),
                accelerator.process_index,
                accelerator.num_processes,
            )
        )
        for turn, (stream, size) in enumerate(zip(streams, sizes))
    ]
    with ThreadPoolExecutor(1) as loader:
        coming = loader.submit(next, sources[step % len(streams)])
        while True:
            name, batch = streams[step % len(streams)].name, coming.result()
            step += 1
            coming = loader.submit(next, sources[step % len(streams)])
            yield name, batch
