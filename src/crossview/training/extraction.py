"""Reading a recipe's examples ahead of training, as many as --minutes leaves time for."""

from collections.abc import Callable, Sequence

import numpy as np

from crossview.data.rows import Row
from crossview.errors import UsageError
from crossview.evaluation.items import Items
from crossview.evaluation.row_inputs import RowInputs
from crossview.progress import Bar, say
from crossview.storage import digest
from crossview.training.inputs import DecodedPictures
from crossview.training.recipe import Job
from crossview.training.streams import Example


def extract(
    job: Job,
    rows: Sequence[Row],
    pictures: Items | DecodedPictures | RowInputs,
    share: float,
    also: Callable[[Sequence[Row]], None] | None = None,
) -> list[Row]:
    """Take in the rows in order until this share of the time is spent, and return the usable ones.

    `also` is called with each block of rows, to prepare what they need besides their pictures.
    """

    def take_in(block: Sequence[Row]) -> None:
        pictures.add((file for row in block for file in row.files), quiet=True)
        if also:
            also(block)

    read = read_in_time(job, "rows", rows, take_in, share)
    for path, cause in pictures.failed:
        source = next(row.source for row in rows if path in row.files)
        say(f"{source}: cannot read {path}: {cause}; training goes on without it.")
    usable = [row for row in read if all(file in pictures.contents for file in row.files)]
    # Other rows would be split otherwise, and the model measured on what it was trained on.
    stamp = digest(
        [
            (pictures.contents[row.media], row.text, row.label, row.group, row.split)
            for row in usable
        ]
    )
    if job.decide("rows_hash", lambda: stamp) != stamp:
        raise UsageError(
            "The pictures or captions differ from those that the run began with; give --out a new folder."
        )
    return usable


def read_in_time(
    job: Job,
    name: str,
    examples: Sequence[Example],
    take_in: Callable[[Sequence[Example]], None],
    share: float,
) -> list[Example]:
    """The first examples, as many as `take_in` gets through before this share of the time is spent."""

    def count_in_time() -> int:
        done = 0
        with Bar(desc=f"Reading the {name}", total=len(examples), unit=name[:-1]) as bar:
            while done < len(examples) and ((left_s := job.budget.until(share)) > 0 or not done):
                block = examples[
                    done : done + int(np.clip(left_s / 5, 16, 128))
                ]  # smaller near the deadline
                take_in(block)
                done += len(block)
                bar.update(len(block))
        return done

    count = job.decide(name, count_in_time)
    take_in(examples[:count])  # for the other processes and a resumed run, out of the cache
    if count < len(examples):
        say(
            f"There is time for {count:,} of the {len(examples):,} {name}. Another run would start from these."
        )
    return list(examples[:count])
