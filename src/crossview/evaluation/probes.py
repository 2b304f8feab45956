"""Measure what frozen features are worth, by nearest neighbours or by a linear probe.

Shapes: N training rows, Q test rows, D width of a feature, K classes.
"""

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
from crossview.models.runtime.choice import torch_choice
from crossview.progress import Bar

Features = dict[Row, np.ndarray]  # a vector (D,) for each row that could be read

_MAX_SOLVER_STEPS = 200
_TEST_ROWS_PER_BLOCK = 1000  # so that the similarities to all training rows fit into memory
_MIN_DEVIATION = 1e-6  # keeps a constant feature from being divided by zero


def measure_probe(
    task: str, training: Sequence[Row], tests: Sequence[Row], encoder: Encoder, store: Store | None
) -> tuple[dict[str, Accuracy], list[Failure]]:
    """Return a probe's accuracy under the test rows' language, and the unreadable files.

    `task` is "nearest-neighbour" or "linear-probe". The features are those of the model's clip
    descriptor, with the mean of the frames' vectors as the baseline. If the model has no
    descriptor, that mean is what is measured.
    """
    if task == "linear-probe":
        require_extra("torch", "A linear probe")
    if "clip_descriptor" in encoder.model.parts:
        require_extra("torch", "A model with a clip descriptor")
    elif "image" not in encoder.model.parts:
        raise UsageError(
            f"{task} needs a model with an image part or a clip descriptor, "
            f"and {encoder.model.name} has neither."
        )
    _check_rows(task, training, tests)

    feature_sets, failed = _extract_features([*training, *tests], encoder, store)
    for features in feature_sets:
        training = [row for row in training if row in features]
        tests = [row for row in tests if row in features]
    if not training or not tests:
        return {}, failed

    label_ranks = _probe_ranks(task, feature_sets[0], training, tests)
    baseline_ranks = None
    if len(feature_sets) > 1:
        baseline_ranks = _probe_ranks(task, feature_sets[1], training, tests)
    measured = Measured(
        lang=tests[0].lang,
        count=len(tests),
        candidates=len({row.label for row in training}),
        rows=tests,
        items=np.arange(len(tests)),
        ranks=label_ranks,
    )
    return {measured.lang: Accuracy.of(measured, baseline_ranks)}, failed


def _check_rows(task: str, training: Sequence[Row], tests: Sequence[Row]) -> None:
    if not training or not tests:
        raise UsageError(
            f"{task} needs rows to learn from and rows to test; give --train, or a split column."
        )
    for row in [*training, *tests]:
        if not row.label:
            raise UsageError(f"{row.source}: {task} needs the row's label.")
    training_labels = {row.label or "" for row in training}
    check_labels(tests, sorted(training_labels))


# The features


def _extract_features(
    rows: Sequence[Row], encoder: Encoder, store: Store | None
) -> tuple[list[Features], list[Failure]]:
    """Return each kind of feature that the model has, the descriptor's first, and the failures."""
    feature_sets = []
    failed: list[Failure] = []
    if "clip_descriptor" in encoder.model.parts:
        descriptors, failed = _clip_descriptors(rows, encoder)
        feature_sets.append(descriptors)
    if "image" in encoder.model.parts:
        mean_vectors, failed_again = _mean_frame_vectors(rows, encoder, store)
        feature_sets.append(mean_vectors)
        reported = {failure.path for failure in failed}
        failed = failed + [failure for failure in failed_again if failure.path not in reported]
    return feature_sets, failed


def _clip_descriptors(rows: Sequence[Row], encoder: Encoder) -> tuple[Features, list[Failure]]:
    part = encoder.model.network("clip_descriptor")
    inputs = RowInputs(encoder, part.config)
    inputs.add(row.media for row in rows)
    network = Network(part, torch_choice(encoder.runtime_choice))
    descriptors = {}
    # One row at a time, so that the network reads its windows while they are still in memory.
    for row in Bar(rows, "Describing", unit="video"):
        inputs.prepare([row])
        if inputs.usable([row]):
            descriptors[row] = network([inputs.example(row)])[0]
    return descriptors, inputs.failed


def _mean_frame_vectors(
    rows: Sequence[Row], encoder: Encoder, store: Store | None
) -> tuple[Features, list[Failure]]:
    items = Items(encoder, store)
    items.add(row.media for row in rows)
    mean_vectors = {}
    for row in rows:
        if row.media in items.contents:
            mean_vectors[row] = unit(items.of(row).vectors.mean(axis=0))
    return mean_vectors, items.failed


# The two probes


def _probe_ranks(
    task: str, features: Features, training: Sequence[Row], tests: Sequence[Row]
) -> np.ndarray:
    probe = nearest_neighbour_ranks if task == "nearest-neighbour" else linear_probe_ranks
    return probe(
        training_features=np.stack([features[row] for row in training]),
        training_labels=np.array([row.label for row in training]),
        test_features=np.stack([features[row] for row in tests]),
        test_labels=np.array([row.label for row in tests]),
    )


def nearest_neighbour_ranks(
    training_features: np.ndarray,  # (N, D)
    training_labels: np.ndarray,  # (N,)
    test_features: np.ndarray,  # (Q, D)
    test_labels: np.ndarray,  # (Q,)
) -> np.ndarray:
    """Return the rank (Q,) of each test row's first neighbour that has its label.

    The neighbours are the training rows, in the order of their dot product with the test row.
    """
    ranks_by_block = []
    for first in range(0, len(test_features), _TEST_ROWS_PER_BLOCK):
        block = slice(first, first + _TEST_ROWS_PER_BLOCK)
        similarities = test_features[block] @ training_features.T  # (block, N)
        has_same_label = test_labels[block, None] == training_labels  # (block, N)
        ranks_by_block.append(ranks(similarities, has_same_label))
    return np.concatenate(ranks_by_block)


def linear_probe_ranks(
    training_features: np.ndarray,  # (N, D)
    training_labels: np.ndarray,  # (N,)
    test_features: np.ndarray,  # (Q, D)
    test_labels: np.ndarray,  # (Q,)
) -> np.ndarray:
    """Return the rank (Q,) of each test row's label, by a logistic regression on the training rows.

    The features are first standardised by the training rows' mean and standard deviation.
    """
    mean = training_features.mean(axis=0)
    deviation = training_features.std(axis=0) + _MIN_DEVIATION
    training_inputs = (training_features - mean) / deviation
    test_inputs = (test_features - mean) / deviation

    classes, class_of_training_row = np.unique(training_labels, return_inverse=True)
    fitted = fit_linear(training_inputs, class_of_training_row)  # (D + 1, K)
    weights = fitted[:-1]
    biases = fitted[-1]
    logits = test_inputs @ weights + biases  # (Q, K)
    return ranks(logits, test_labels[:, None] == classes)


def fit_linear(features: np.ndarray, labels: np.ndarray, bias: bool = True) -> np.ndarray:
    """Fit a multinomial logistic regression to features (N, D) and class numbers (N,).

    Return the weights W (D, K). With `bias`, one more row holds the biases, which go unpenalised.

        loss = (the sum of the rows' cross-entropies + ‖W‖² / 2) / N

    The problem is convex, so L-BFGS solves it outright, with nothing of the training loop.
    """
    import torch

    row_count, width = features.shape
    if bias:
        features = np.pad(features, [(0, 0), (0, 1)], constant_values=1)
    inputs = torch.tensor(features, dtype=torch.float32)
    targets = torch.tensor(labels)
    class_count = labels.max() + 1
    weights = torch.zeros(inputs.shape[1], class_count, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weights], max_iter=_MAX_SOLVER_STEPS, line_search_fn="strong_wolfe"
    )

    def compute_loss_and_gradient() -> torch.Tensor:
        optimizer.zero_grad()
        l2_penalty = weights[:width].square().sum() / (2 * row_count)
        cross_entropy = torch.nn.functional.cross_entropy(inputs @ weights, targets)
        loss = cross_entropy + l2_penalty
        loss.backward()
        return loss

    with torch.enable_grad():
        optimizer.step(compute_loss_and_gradient)
    return weights.detach().numpy()
