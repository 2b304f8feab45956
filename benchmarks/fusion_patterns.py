"""The six interaction patterns as classifiers of actions, from frames and sound."""

import math
import time
from pathlib import Path

from common import arguments, machine, scratch_folder, spread

import crossview
from crossview.nn import PATTERNS


def accuracy(test: Path, model: crossview.Trained | None = None) -> float:
    """Return a classifier's accuracy, or without one, that of zero-shot labels."""
    return crossview.evaluate(test, model).classification["und"].accuracy


def parameter_count(trained: crossview.Trained) -> int:
    """Return how many numbers the model's classifier stores."""
    classifier = crossview.load_model(trained).model.network("classifier")
    return sum(math.prod(tensor.shape) for tensor in classifier.weights.values())


def measure(pattern: str, train: Path, test: Path, work: Path, seeds: int) -> None:
    """Train a pattern with each seed, and print its row of the table."""
    accuracies = []
    cpu_times_s = []
    for seed in range(seeds):
        settings = {"pattern": pattern, "seed": seed, "holdout": 0}
        started = time.process_time()
        trained = crossview.train("fusion", train, work / f"{pattern}-{seed}", settings=settings)
        cpu_times_s.append(time.process_time() - started)
        accuracies.append(accuracy(test, trained))
    parameters = parameter_count(trained)
    fastest_s = min(cpu_times_s)
    print(f"| {pattern} | {spread(accuracies)} | {parameters:,} | {fastest_s:.0f} |", flush=True)


def main() -> None:
    """Print the zero-shot accuracy, and then the table of the patterns."""
    parser = arguments(__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    train = options.data / "actions/train.jsonl"
    test = options.data / "actions/test.jsonl"

    print(machine())
    with scratch_folder() as work:
        crossview.evaluate(train)  # caches the frames, so that the times are those of training
        print(f"zero-shot: {accuracy(test):.1f}")
        print("| Pattern | Accuracy | Parameters | CPU seconds |")
        for pattern in PATTERNS:
            measure(pattern, train, test, work, options.seeds)


if __name__ == "__main__":
    main()
