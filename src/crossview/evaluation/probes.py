"""What frozen features are worth: nearest neighbours and a linear probe. Shapes: N training rows, Q test rows."""

from collections.abc import Sequence

import numpy as np

from crossview.data.rows import Row
from crossview.data.tasks import check_labels
from crossview.errors import Failure, UsageError, require_extra
from crossview.evaluation.items import Items
from crossview.evaluation.measures import Accuracy, Measured
from crossview.evaluation.metrics import ranks
from crossview.evaluation.row_inputs import RowInputs
from crossview.index.store.store import Store
from crossview.models.encoder import Encoder, unit
from crossview.models.networks import Network
from crossview.progress import Bar


def fit_linear(features: np.ndarray, labels: np.ndarray, bias: bool = True) -> np.ndarray:
    """Logistic regression with a unit penalty on the summed loss → weights (D + bias, classes).

    The problem is convex, so it is solved outright and needs nothing of the training loop.
    """
    import torch

    inputs = torch.tensor(
        np.pad(features, [(0, 0), (0, bias)], constant_values=1), dtype=torch.float32
    )
    weights = torch.zeros(inputs.shape[1], labels.max() + 1, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        penalty = weights[: features.shape[1]].square().sum() / (2 * len(inputs))
        (
            total := torch.nn.functional.cross_entropy(inputs @ weights, torch.tensor(labels))
            + penalty
        ).backward()
        return total

    with torch.enable_grad():
        optimizer.step(loss)
    return weights.detach().numpy()


def probe_ranks(
    task: str, known: np.ndarray, labels: np.ndarray, asked: np.ndarray, answers: np.ndarray
) -> np.ndarray:
    """The place (Q,) of the first neighbour with the right label, or of the right label by a linear probe."""
    if task == "nearest-neighbour":
        blocks = range(0, len(asked), 1000)
        return np.concatenate(
            [ranks(asked[n:][:1000] @ known.T, answers[n:][:1000, None] == labels) for n in blocks]
        )
    classes, numbers = np.unique(labels, return_inverse=True)
    centre, spread = known.mean(axis=0), known.std(axis=0) + 1e-6
    weights = fit_linear((known - centre) / spread, numbers)
    return ranks(
        (asked - centre) / spread @ weights[:-1] + weights[-1], answers[:, None] == classes
    )


def measure_probe(
    task: str, training: Sequence[Row], tests: Sequence[Row], encoder: Encoder, store: Store | None
) -> tuple[dict[str, Accuracy], list[Failure]]:
    """Of the model's clip descriptor, with the mean of the frames' vectors as the baseline; else of that mean."""
    if task == "linear-probe":
        require_extra("torch", "A linear probe")
    if "clip_descriptor" in encoder.model.parts:
        require_extra("torch", "A model with a clip descriptor")
    if not training or not tests:
        raise UsageError(
            f"{task} needs rows to learn from and rows to test; give --train, or a split column."
        )
    if bare := [row for row in [*training, *tests] if not row.label]:
        raise UsageError(f"{bare[0].source}: {task} needs the row's label.")
    check_labels(tests, sorted({row.label or "" for row in training}))
    rows, features, failed = [*training, *tests], [], []
    if "clip_descriptor" in encoder.model.parts:
        part = encoder.model.network("clip_descriptor")
        (inputs := RowInputs(encoder, part.config)).add(row.media for row in rows)
        network, described = Network(part, "torch"), dict[Row, np.ndarray]()
        for row in Bar(rows, "Describing", unit="video"):
            inputs.prepare([row])
            described |= {row: network([inputs.example(row)])[0] for row in inputs.usable([row])}
        features.append(described)
        failed += inputs.failed
    if "image" in encoder.model.parts:
        (items := Items(encoder, store)).add(row.media for row in rows)
        features.append(
            {
                row: unit(items.of(row).vectors.mean(axis=0))
                for row in rows
                if row.media in items.contents
            }
        )
        failed += [failure for failure in items.failed if failure.path not in dict(failed)]

    training, tests = (
        [row for row in part if all(row in each for each in features)] for part in (training, tests)
    )
    if not training or not tests:
        return {}, failed
    labels, answers = (np.array([row.label for row in part]) for part in (training, tests))
    places = [
        probe_ranks(
            task,
            np.stack([each[r] for r in training]),
            labels,
            np.stack([each[r] for r in tests]),
            answers,
        )
        for each in features
    ]
    measured = Measured(
        tests[0].lang, len(tests), len(set(labels)), tests, np.arange(len(tests)), places[0]
    )
    return {measured.lang: Accuracy.of(measured, places[1] if len(places) > 1 else None)}, failed
