"""These helpers run real commands in processes of their own, and kill or hinder them.

They also check what an index has to hold afterwards.
"""

import multiprocessing
import os
import shutil
import signal
import sys
import time
from dataclasses import dataclass

import numpy as np
from samples import picture, read_lines, save_photo, save_video, tiny_checkpoint, weights_of

import crossview
from crossview.cli import main
from crossview.data.world import write_world
from crossview.index.ingest import intake
from crossview.index.maintenance.health import problems_of
from crossview.index.store import store
from crossview.index.store import table as tables

# Commands in processes of their own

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
TIMEOUT_S = 200


class Command:
    """Runs `crossview ARGUMENTS` in a new process, which prints to the file `log`.

    A `prelude` runs in that process before the command, and may patch the product. It is given a
    function `begin`, which it calls or arranges to have called. The constructor returns at that
    call, and `started` is its time.
    """

    def __init__(self, log, *arguments, prelude=None):
        self._log = log
        receiver, sender = FORKS.Pipe(duplex=False)
        words = [str(argument) for argument in arguments]
        self.process = FORKS.Process(
            target=_run_command, args=(words, dict(os.environ), log, prelude, sender)
        )
        self.process.start()
        sender.close()
        with receiver:
            receiver.recv()
        self.started = time.monotonic()

    def wait(self):
        """Return the exit code and all that was printed, in which there must be no traceback."""
        self.process.join(TIMEOUT_S)
        self.process.kill()
        printed = self._log.read_text()
        assert "Traceback" not in printed, printed
        return self.process.exitcode, printed

    def kill_after(self, seconds):
        """Kill the command after this time, and tell whether it was still running."""
        self.process.join(seconds)
        self.process.kill()
        self.process.join()
        code, _ = self.wait()
        return code == -signal.SIGKILL


def _run_command(arguments, environment, log, prelude, sender):
    """Take on the test's environment in the new process, and run the prelude and the command."""
    os.environ.clear()
    os.environ.update(environment)
    _print_to(log)

    def begin():
        if not sender.closed:
            sender.send(None)
            sender.close()

    if prelude:
        prelude(begin)
    else:
        begin()
    main(arguments)


def _print_to(log):
    """Send this process's standard output and standard error to a file."""
    with open(log, "w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", closefd=False)  # noqa: SIM115


def saving_often(begin):
    """Make a scan save often, and begin at once. This is a prelude."""
    _shorten_the_time_between_saves()
    begin()


def from_the_first_upkeep(begin):
    """Begin at the store's first upkeep. This is a prelude.

    An upkeep follows every write, so that most of the time from then on is spent in them.
    """
    upkeep = store.Store.upkeep

    def begin_and_upkeep(*arguments, **options):
        begin()
        upkeep(*arguments, **options)

    store.Store.upkeep = begin_and_upkeep
    tables._WRITES_BETWEEN_COMPACTIONS = 1
    _shorten_the_time_between_saves()


def _shorten_the_time_between_saves():
    """Make the scans of this process save twenty times a second."""
    intake.FIRST_SAVE_S = 0.05
    intake.SAVE_EVERY_S = 0.05


# What an index holds


@dataclass
class Holdings:
    """Describes an index's present files in a form that shows a row lost or written twice."""

    files: list  # (path, content id), for copies too
    status: dict
    problems: list
    rows: dict  # by table, and without the vectors themselves
    vectors: np.ndarray  # (frames, width), in the order of their rows


def holdings(folder):
    """Return the `Holdings` of the index in this folder."""
    index = crossview.Index(folder)
    status = index.status()
    contents = {entry.content for entry in index.store.entries() if entry.state == "present"}
    files = []
    for hit in index.search("a red square", 1000):
        files += [(str(path), hit.content_id) for path in (hit.path, *hit.copies)]
    problems = problems_of(index.store)

    rows = {
        "contents": _rows_of(index, "contents", ["width", "taken_at"], contents),
        "previews": _rows_of(index, "previews", ["time_s", "perceptual_hash"], contents),
        "words": _rows_of(index, "words", ["start_s", "text"], contents),
    }
    vectors_table = store.vectors_table(status.fingerprint)
    frames = _rows_of(index, vectors_table, ["time_s", "last", "vector"], contents)
    vectors = np.array([frame.pop("vector") for frame in frames])
    rows[vectors_table] = frames

    summary = {
        "fingerprint": status.fingerprint,
        "photos": status.photos,
        "videos": status.videos,
        "failed": sorted(status.failed),
    }
    return Holdings(sorted(files), summary, problems, rows, vectors)


def _rows_of(index, table, columns, contents):
    """Return a table's rows for these contents, ordered by every column but the vector."""
    columns = ["content", *columns]
    sort_columns = [name for name in columns if name != "vector"]
    all_rows = index.store.read(table, columns).to_pylist()
    rows = [row for row in all_rows if row["content"] in contents]
    # They are sorted as text, because None cannot be compared with a number.
    return sorted(rows, key=lambda row: str([row[name] for name in sort_columns]))


def hold_the_same(one, other):
    """Tell whether two `Holdings` agree.

    Vectors may differ in their last bit, with the batches that they fell into.
    """
    return (
        one.files == other.files
        and one.status == other.status
        and one.problems == other.problems
        and one.rows == other.rows
        and np.allclose(one.vectors, other.vectors, atol=2e-3)
    )


def make_library(folder, photos=60):
    """Fill a folder with photos, a long video with subtitles, a copy and a broken file.

    The video and every third photo lie in private/, and the other photos in trip/.
    """
    for seed in range(photos):
        subfolder = "private" if seed % 3 == 0 else "trip"
        save_photo(folder / subfolder / f"{seed}.jpg", seed)
    shots = [(picture(100 + seed), 2) for seed in range(40)]
    video = save_video(folder / "private/long.mp4", shots, fps=2)
    video.with_suffix(".srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nthe secret recipe\n")
    shutil.copy(folder / "trip/1.jpg", folder / "copy.jpg")
    (folder / "broken.jpg").write_text("x")
    return folder


# Killing a command

ORDEALS = ("index", "use", "forget", "upkeep", "train")


class Ordeal:
    """Kills one command again and again, from the same start.

    Args:
        name: One of ORDEALS. "upkeep" is a scan that spends its time compacting the tables.
        work: The folder for all the files that this takes.

    Attributes:
        start: The index as it is before the command, if there is one.
        target: The index or the model that the command writes.
        before: What the index at the start holds.
        after: What the command leaves when it is not disturbed.
        seconds: How long the command takes when it is not disturbed.
    """

    def __init__(self, name, work):
        self.name = name
        self.work = work
        self.start = work / "start"
        self.target = work / "target"
        self.prelude = from_the_first_upkeep if name == "upkeep" else saving_often
        if name == "train":
            self._prepare_training()
        else:
            self._prepare_index_command()

        undisturbed = self._launch()
        code, printed = undisturbed.wait()
        assert code == 0, printed
        self.seconds = time.monotonic() - undisturbed.started
        self.after = self._result()

    def kill_at(self, share):
        """Kill the command at this share of its undisturbed time, and check that nothing is lost.

        Return whether the kill came before the command's end.
        """
        was_running = self._launch().kill_after(share * self.seconds)
        if self.name == "train":
            self._run_again("--resume")
            np.testing.assert_equal(self._result(), self.after)
        else:
            self._check_that_the_index_recovers()
        return was_running

    def _prepare_training(self):
        """Write the training data, and set the command's arguments."""
        data = write_world(self.work / "world", photos=40)
        self.arguments = ["train", "contrastive", data, "--preset=tiny"]
        self.arguments += ["--set=steps=20", "--set=batch_size=8", "--set=checkpoint_seconds=0"]
        self.arguments += ["--out", self.target]

    def _prepare_index_command(self):
        """Make the library and the index at the start, and set the command's arguments."""
        media = make_library(self.work / "media")
        model = tiny_checkpoint(self.work / "model", "siglip")
        other_model = tiny_checkpoint(self.work / "other", "siglip", seed=1)
        if self.name == "use":
            command = ["use", other_model]
        elif self.name == "forget":
            command = ["forget", media / "private"]
        else:
            command = ["index", media, "--model", model]
        self.arguments = [*command, "--index", self.target]

        if self.name != "index":
            already_indexed = media / "trip" if self.name == "upkeep" else media
            crossview.Index(self.start, model).add([already_indexed])
            self.before = holdings(self.start)

    def _check_that_the_index_recovers(self):
        """Check that the index answers after the kill, and ends as an undisturbed one does."""
        index = crossview.Index(self.target)
        hits = index.search("a red square", 1000) if index.store.exists() else []
        assert all(index.thumbnails(hits))
        for problem in problems_of(index.store):
            assert problem.startswith("A forget has not")

        if self.name in ("use", "forget"):
            self._check_that_all_or_nothing_happened(index, hits)

        # A forget that has happened cannot be run a second time.
        is_forgotten = self.name == "forget" and not hold_the_same(self._result(), self.before)
        if not is_forgotten:
            self._run_again()
        assert hold_the_same(self._result(), self.after)

        if self.name == "forget":
            self._check_that_the_forgotten_is_erased()

    def _check_that_all_or_nothing_happened(self, index, hits):
        """Check that no hit is missing, and that a scan leaves the old state or the new one."""
        contents_that_stay = {content for _, content in self.after.files}
        assert len(hits) >= len(contents_that_stay)
        index.add()
        held = self._result()
        assert hold_the_same(held, self.after) or hold_the_same(held, self.before)

    def _check_that_the_forgotten_is_erased(self):
        """Check that no file of the index holds the forgotten subtitles or thumbnails."""
        start = crossview.Index(self.start)
        forgotten_hits = start.browse(3, under=self.work / "media/private")
        secrets = [b"secret recipe", *start.thumbnails(forgotten_hits)]
        stored = [file.read_bytes() for file in self.target.rglob("*") if file.is_file()]
        for secret in secrets:
            assert not any(secret in data for data in stored)

    def _launch(self):
        """Put the target back to the start, and start the command."""
        shutil.rmtree(self.target, ignore_errors=True)
        if self.start.exists():
            shutil.copytree(self.start, self.target)
        return Command(self.work / "log", *self.arguments, prelude=self.prelude)

    def _run_again(self, *more_arguments):
        """Run the command to its end, on whatever the kill has left."""
        code, printed = Command(self.work / "log", *self.arguments, *more_arguments).wait()
        assert code == 0, printed

    def _result(self):
        """Return what the target holds now: a model's weights and metrics, or `Holdings`."""
        if self.name == "train":
            return weights_of(self.target), read_lines(self.target / "metrics.jsonl")
        return holdings(self.target)
