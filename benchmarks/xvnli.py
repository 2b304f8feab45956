"""XVNLI's sample from end to end: trained on the English few-shot rows, and measured in its five languages."""

from common import arguments, scratch_folder

import crossview

if __name__ == "__main__":
    folder = arguments(__doc__).parse_args().data / "formats/xvnli"
    with scratch_folder() as work:
        trained = crossview.train(
            "cross-view", folder / "en-train_48.jsonl", work / "model", task="xvnli"
        )
        for row in crossview.evaluate(
            sorted(folder.glob("*-test.jsonl")), trained
        ).classification_table():
            print(*row)
