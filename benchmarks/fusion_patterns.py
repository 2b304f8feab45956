"""The six interaction patterns as classifiers of actions, from frames and sound."""

import time

import numpy as np
from common import arguments, machine, scratch_folder, spread

import crossview
from crossview.nn import PATTERNS

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    train, test = (options.data / f"actions/{part}.jsonl" for part in ("train", "test"))
    print(machine())
    with scratch_folder() as work:
        crossview.evaluate(
            train
        )  # so that the frames are cached, and the times are those of training
        print(f"zero-shot: {crossview.evaluate(test).classification['und'].accuracy:.1f}")
        print("| Pattern | Accuracy | Parameters | CPU seconds |")
        for pattern in PATTERNS:
            accuracies, seconds = [], []
            for seed in range(options.seeds):
                started, settings = (
                    time.process_time(),
                    {"pattern": pattern, "seed": seed, "holdout": 0},
                )
                trained = crossview.train(
                    "fusion", train, work / f"{pattern}-{seed}", settings=settings
                )
                seconds.append(time.process_time() - started)
                accuracies.append(crossview.evaluate(test, trained).classification["und"].accuracy)
            weights = crossview.load_model(trained).model.network("classifier").weights.values()
            count = sum(int(np.prod(tensor.shape)) for tensor in weights)
            print(
                f"| {pattern} | {spread(accuracies)} | {count:,} | {min(seconds):.0f} |", flush=True
            )
