"""Train an XVNLI head on the sample's English few-shot rows, and measure it in five languages."""

from pathlib import Path

from common import arguments, scratch_folder

import crossview


def main(sample: Path, work: Path) -> None:
    """Print the table of accuracies, one line for each language."""
    training_file = sample / "en-train_48.jsonl"
    test_files = sorted(sample.glob("*-test.jsonl"))
    trained = crossview.train("cross-view", training_file, work / "model", task="xvnli")
    evaluation = crossview.evaluate(test_files, trained)
    for row in evaluation.classification_table():
        print(*row)


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    with scratch_folder() as scratch:
        main(options.data / "formats/xvnli", scratch)
