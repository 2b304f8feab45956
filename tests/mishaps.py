"""Real commands in processes of their own, killed or hindered; and what an index has to hold afterwards."""

import multiprocessing
import os
import shutil
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from samples import picture, read_lines, save_photo, save_video, tiny_checkpoint, weights_of

import crossview
from crossview.cli import main
from crossview.data.world import write_world
from crossview.index.ingest import intake
from crossview.index.maintenance.health import problems_of
from crossview.index.store import store
from crossview.index.store import table as tables

# Imports would otherwise take most of each command's time, and so most of the kills.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "crossview.index.index",
        "crossview.training.run",
        "crossview.recipes.contrastive",
        "lancedb",
        "matplotlib.figure",
        "torch._dynamo",
    ]
)


class Command:
    """`crossview ARGUMENTS`, from the moment that `prelude` calls what it is given."""

    def __init__(self, log, *arguments, prelude=None):
        self._log, (hears, tells) = log, FORKS.Pipe(duplex=False)
        job = list(map(str, arguments)), dict(os.environ), log, prelude, tells
        self.process = FORKS.Process(target=_run, args=job)
        self.process.start()
        tells.close()
        with hears:
            hears.recv()
        self.started = time.monotonic()

    def wait(self):
        """Its exit code, and all that it printed."""
        self.process.join(200)
        self.process.kill()
        printed = self._log.read_text()
        assert "Traceback" not in printed, printed
        return self.process.exitcode, printed

    def kill_after(self, seconds):
        """Whether it was still running."""
        self.process.join(seconds)
        self.process.kill()
        self.process.join()
        return self.wait()[0] == -signal.SIGKILL


def _run(arguments, environment, log, prelude, tells):
    os.environ.clear()
    os.environ.update(environment)
    with open(log, "w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout, sys.stderr = (open(number, "w", closefd=False) for number in (1, 2))  # noqa: SIM115

    def begin():
        if not tells.closed:
            tells.send(None)
            tells.close()

    prelude(begin) if prelude else begin()
    main(arguments)


def saving_often(begin):
    intake.FIRST_SAVE_S = intake.SAVE_EVERY_S = 0.05
    begin()


def from_the_first_upkeep(begin):
    """And with an upkeep after every write, so that most of the time from then on is spent in them."""
    upkeep = store.Store.upkeep
    store.Store.upkeep = lambda *arguments, **options: (begin(), upkeep(*arguments, **options))
    tables._WRITES_BETWEEN_COMPACTIONS = 1
    saving_often(lambda: None)


def holdings(folder):
    """What an index holds for its present files, in a form that shows a row lost or written twice."""
    index = crossview.Index(folder)
    status, entries = (
        index.status(),
        [entry for entry in index.store.entries() if entry.state == "present"],
    )
    hits, contents = index.search("a red square", 1000), {entry.content for entry in entries}
    held = {
        "files": sorted(
            (str(path), hit.content_id) for hit in hits for path in (hit.path, *hit.copies)
        ),
        "status": (status.fingerprint, status.photos, status.videos, sorted(status.failed)),
        "problems": problems_of(index.store),
    }
    vectors = store.vectors_table(status.fingerprint)
    for table, columns in {
        "contents": ["width", "taken_at"],
        "previews": ["time_s", "perceptual_hash"],
        "words": ["start_s", "text"],
        vectors: ["time_s", "last", "vector"],
    }.items():
        rows = zip(*index.store.read(table, ["content", *columns]).to_pydict().values())
        held[table] = sorted(
            (row for row in rows if row[0] in contents), key=lambda row: str(row[:3])
        )
    return held, np.array([row[3] for row in held[vectors]])


def hold_the_same(one, other):
    """Vectors may differ in their last bit, with the batches that they fell into."""
    exact = [
        {
            name: [row[:3] for row in rows] if name.startswith("vectors_") else rows
            for name, rows in held.items()
        }
        for held, _ in (one, other)
    ]
    return exact[0] == exact[1] and np.allclose(one[1], other[1], atol=2e-3)


def make_library(folder, photos=60):
    for seed in range(photos):
        save_photo(folder / ("private" if seed % 3 == 0 else "trip") / f"{seed}.jpg", seed)
    save_video(folder / "private/long.mp4", [(picture(100 + seed), 2) for seed in range(40)], fps=2)
    (folder / "private/long.srt").write_text(
        "1\n00:00:01,000 --> 00:00:02,000\nthe secret recipe\n"
    )
    shutil.copy(folder / "trip/1.jpg", folder / "copy.jpg")
    (folder / "broken.jpg").write_text("x")
    return folder


@dataclass
class Ordeal:
    """One command, to be killed again and again from the same start."""

    name: str  # one of ORDEALS
    work: Path

    def __post_init__(self):
        work, self.target, self.start = self.work, self.work / "target", self.work / "start"
        self.prelude = from_the_first_upkeep if self.name == "upkeep" else saving_often
        if self.name == "train":
            data = write_world(work / "world", photos=40)
            settings = ["--set=steps=20", "--set=batch_size=8", "--set=checkpoint_seconds=0"]
            self.arguments = [
                "train",
                "contrastive",
                data,
                "--preset=tiny",
                *settings,
                "--out",
                self.target,
            ]
        else:
            media, model = make_library(work / "media"), tiny_checkpoint(work / "model", "siglip")
            indexing = ["index", media, "--model", model]
            others = {
                "use": tiny_checkpoint(work / "other", "siglip", seed=1),
                "forget": media / "private",
            }
            command = [self.name, others[self.name]] if self.name in others else indexing
            self.arguments = [*command, "--index", self.target]
            if self.name != "index":
                crossview.Index(self.start, model).add(
                    [media / "trip" if self.name == "upkeep" else media]
                )
                self.before = holdings(self.start)
        undisturbed = self._launch()
        code, printed = undisturbed.wait()
        assert code == 0, printed
        self.seconds, self.after = time.monotonic() - undisturbed.started, self._result()

    def kill_at(self, share):
        """At that share of its undisturbed time. Returns whether the kill came before the end."""
        was_running = self._launch().kill_after(share * self.seconds)
        if self.name == "train":
            self._again("--resume")
            np.testing.assert_equal(self._result(), self.after)
            return was_running

        index = crossview.Index(self.target)
        hits = index.search("a red square", 1000) if index.store.exists() else []
        assert all(index.thumbnails(hits))
        assert all(problem.startswith("A forget has not") for problem in problems_of(index.store))
        if self.name in ("use", "forget"):  # it has happened, or it has not
            assert len(hits) >= len({content for _, content in self.after[0]["files"]})
            index.add()
            assert hold_the_same(held := self._result(), self.after) or hold_the_same(
                held, self.before
            )
        if self.name != "forget" or hold_the_same(self._result(), self.before):
            self._again()
        assert hold_the_same(self._result(), self.after)
        if self.name == "forget":
            start = crossview.Index(self.start)
            secrets = [
                b"secret recipe",
                *start.thumbnails(start.browse(3, under=self.arguments[1])),
            ]
            stored = [file.read_bytes() for file in self.target.rglob("*") if file.is_file()]
            assert not any(secret in data for secret in secrets for data in stored)
        return was_running

    def _launch(self):
        shutil.rmtree(self.target, ignore_errors=True)
        if self.start.exists():
            shutil.copytree(self.start, self.target)
        return Command(self.work / "log", *self.arguments, prelude=self.prelude)

    def _again(self, *more):
        code, printed = Command(self.work / "log", *self.arguments, *more).wait()
        assert code == 0, printed

    def _result(self):
        if self.name == "train":
            return weights_of(self.target), read_lines(self.target / "metrics.jsonl")
        return holdings(self.target)


ORDEALS = ("index", "use", "forget", "upkeep", "train")
