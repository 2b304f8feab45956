"""Whether a new clip descriptor is better than what the user had, as far as no labels can tell.

A held-out clip's second view, which is a crop of other frames, is asked two things. It has to find
the clip among all the videos, and to tell the clip from its reverse.

Shapes: Q held-out videos, V videos to find them among, D a descriptor's width.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from crossview.data.rows import Row
from crossview.evaluation.comparison import MIN_GROUPS, AnswerRanks, Comparison
from crossview.evaluation.metrics import ranks
from crossview.evaluation.report import Section, table
from crossview.evaluation.row_inputs import RowInputs
from crossview.methods.multilevel.config import MultiLevelConfig
from crossview.methods.multilevel.inputs import MultiLevelInputs
from crossview.methods.multilevel.networks import ClipNetwork
from crossview.models.encoder import Encoder
from crossview.models.modules import load_module
from crossview.training.judging import UNMEASURED, Judgement

FINDS_ITSELF = "finds itself"
TELLS_REVERSE = "tells its reverse"

_MAX_VIDEOS = 500  # of the held-out ones, and as many of those that were trained on
_SETTLING_CLIPS = 32
_TIE = 1e-3  # cosines that differ by less are equal, so that rounding decides nothing


def judge_descriptor(
    network: ClipNetwork,
    untrained: ClipNetwork,
    row_inputs: RowInputs,
    training: Sequence[Row],
    held_out: Sequence[Row],
) -> Judgement:
    """Compare a network with what the model of `row_inputs` had, on the same held-out videos.

    To be better it also has to beat `untrained`, which is itself before the first step. Some
    networks tell the order of time by their design alone, and that is not learning.
    """
    if len(held_out) < MIN_GROUPS:
        return UNMEASURED
    encoder = row_inputs.encoder
    queries = held_out[:_MAX_VIDEOS]
    quiz = _Quiz(row_inputs, queries, gallery=[*queries, *training[:_MAX_VIDEOS]])
    untrained_answers = quiz.answers(_settled(untrained, row_inputs, training))
    learning = Comparison(untrained_answers, quiz.answers(_settled(network, row_inputs, training)))

    if "clip_descriptor" in encoder.model.parts:
        baseline_name = "the starting model's descriptor"
        before = quiz.answers(load_module(encoder.model.network("clip_descriptor")))
    elif "image" in encoder.model.parts:
        baseline_name = "the mean of the frames"
        before = quiz.answers(_mean_of_frames(network.config, encoder))
    else:
        baseline_name = "the untrained network"
        before = untrained_answers
    comparison = Comparison(before, quiz.answers(network))

    verdict = comparison.verdict()
    summary = _summary(comparison, len(quiz.gallery), baseline_name)
    if verdict == "better" and not learning.is_better():
        verdict = "no gain"
        summary += " The untrained network does as well."
    return Judgement(1.0, verdict, summary, comparison.measurements(), [_section(comparison)])


@dataclass(frozen=True)
class _Quiz:
    """The questions that every descriptor is asked. The gallery begins with the queries."""

    row_inputs: RowInputs
    queries: Sequence[Row]
    gallery: Sequence[Row]

    def answers(self, network: ClipNetwork) -> AnswerRanks:
        """Return a network's ranks: Q for finding the clips, and 2Q for telling their reverse."""
        inputs = MultiLevelInputs(self.row_inputs.encoder, network.config)
        windows = []
        second_views = []
        for position, row in enumerate(self.gallery):
            span = inputs.sampled_spans(row.media, row.start, row.end)[0]
            windows.append(_both_ways(network, inputs, inputs.read_window(row.media, span)))
            if position < len(self.queries):
                second_view = inputs.read_second_view(row.media, span)
                second_views.append(_both_ways(network, inputs, second_view))
        described = np.stack(windows)  # (V, 2, D)
        asking = np.stack(second_views)  # (Q, 2, D)

        query_count = len(self.queries)
        is_right = self._is_same_footage()
        cosines = asking[:, 0] @ described[:, 0].T  # (Q, V)
        finding_ranks = ranks(cosines - _TIE * is_right, is_right)
        direction_ranks = _direction_ranks(asking, described[:query_count])
        all_ranks = np.concatenate([finding_ranks, direction_ranks])
        row_counts = [query_count, 2 * query_count]
        return AnswerRanks(
            rows=3 * list(self.queries),
            groups=np.repeat([FINDS_ITSELF, TELLS_REVERSE], row_counts),
            ranks=all_ranks,
            candidates=np.repeat([len(self.gallery), 2], row_counts),
            is_first_right=all_ranks == 1,
            queries=np.arange(len(all_ranks)),
        )

    def _is_same_footage(self) -> np.ndarray:
        """Tell which pairs (Q, V) are the same span of one video, perhaps under two names."""
        contents = self.row_inputs.contents
        footage = [(contents[row.media], row.start, row.end) for row in self.gallery]
        pairs = []
        for query_footage in footage[: len(self.queries)]:
            pairs.append([other == query_footage for other in footage])
        return np.array(pairs)


def _both_ways(network: ClipNetwork, inputs: MultiLevelInputs, window: np.ndarray) -> np.ndarray:
    """Return the descriptors (2, D) of a window and of its reverse."""
    clips = torch.tensor(np.stack([window, inputs.backwards(window)]), device=network.device)
    return network.describe(clips).cpu().numpy()


def _direction_ranks(asking: np.ndarray, described: np.ndarray) -> np.ndarray:
    """Return the rank (2Q,) of the right direction, for each clip forwards and then backwards.

    Both arrays are (Q, 2, D). A tie goes to the clip that runs forwards, so a descriptor that is
    blind to order is right exactly half of the time.
    """
    towards_forwards = described[:, 0] - described[:, 1]
    preferences = np.einsum("qwd,qd->wq", asking, towards_forwards)  # (2, Q)
    chooses_forwards = preferences > -_TIE
    is_right = np.concatenate([chooses_forwards[0], ~chooses_forwards[1]])
    return np.where(is_right, 1, 2)


def _settled(network: ClipNetwork, row_inputs: RowInputs, training: Sequence[Row]) -> ClipNetwork:
    """Return a copy whose batch norms have the statistics of a few training clips.

    Those statistics change in training even if no weight does. Two settled networks differ only
    by what their weights have learned.
    """
    settled = copy.deepcopy(network).train()
    for module in settled.modules():
        if isinstance(module, nn.BatchNorm3d):
            module.momentum = 1.0  # which forgets all earlier batches
    windows = [row_inputs.first_window(row) for row in training[:_SETTLING_CLIPS]]
    settled.describe(torch.tensor(np.stack(windows), device=settled.device))
    return settled.eval()


def _mean_of_frames(like: MultiLevelConfig, encoder: Encoder) -> ClipNetwork:
    """Return a network that averages the vectors of a window's frames, as untrained streams do."""
    config = replace(like, backbone="two-stream", picture_width=encoder.width, remembered_videos=1)
    return ClipNetwork(config).eval()


def _summary(comparison: Comparison, video_count: int, baseline_name: str) -> str:
    finds = comparison.by_group[FINDS_ITSELF]
    tells = comparison.by_group[TELLS_REVERSE]
    return (
        f"From a crop of other frames, a held-out clip is found among {video_count:,} videos "
        f"{finds['after'].value:.0f}% of the time, and told from its reverse "
        f"{tells['after'].value:.0f}%. With {baseline_name}, that is "
        f"{finds['before'].value:.0f}% and {tells['before'].value:.0f}%."
    )


def _section(comparison: Comparison) -> Section:
    rows = []
    for group, result in comparison.by_group.items():
        cells = [f"{value:.1f} ({low:.1f} to {high:.1f})" for value, low, high in result.values()]
        rows.append((group, *cells))
    header = ["right at first (%), with 95% intervals", "before", "after", "change"]
    return Section("Before and after", table(header, rows))
