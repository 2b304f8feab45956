"""Fit the constants of ranking.py, priors.py and confidence.py, on the training files only.

It prints what each value of a constant gives, for a person to choose from.
Shapes: Q captions, F files, D width of a vector.
"""

import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from common import arguments, by_language, percent

import crossview
from crossview.data.manifests import read_rows
from crossview.data.rows import Row
from crossview.evaluation.items import Items
from crossview.evaluation.metrics import ranks
from crossview.index.search.confidence import description_line, telling_word_count
from crossview.index.search.ranking import TEXT_SCALE, Ranking, Scale
from crossview.index.snapshot.gallery import WINDOW_FRAMES, Gallery

PHOTOS = 1000
PHOTOS_WITH_KOREAN = 300
CAPTIONS_IN_OTHER_LANGUAGES = 200  # of photos, in each language but English
LONG_VIDEOS = 7

VIDEO_BONUSES = (0, 0.005, 0.01, 0.02)
LENGTH_PENALTIES = (0, 0.002, 0.003, 0.004, 0.006, 0.01)
LIFTS = (-0.02, -0.01, 0, 0.01, 0.02, 0.03)  # of clips over photos
LOPSIDED_LIBRARIES = ((1000, 50), (50, 490))  # their numbers of photos and of clips
CONFIDENT_LOGITS = np.arange(-9, -4, 0.25)

# Descriptions, each with a pattern for the English captions of the photos that it should find.
SHORT_DESCRIPTIONS = {
    "dog": "dog|puppy|puppies",
    "horse": "horse|pony",
    "bicycle": "bicycle|bike|bicyclist|cyclist|biker",
    "beach": "beach",
    "snow": "snow|snowy",
    "car": "car",
    "boat": "boat|kayak|canoe",
    "bird": "bird|duck|seagull",
    "baby": "baby|toddler",
    "skateboard": "skateboard|skateboarder",
    "guitar": "guitar",
    "motorcycle": "motorcycle|motorcyclist|motorbike",
    "pool": "pool",
    "mountain": "mountain",
    "child": "child|boy|girl|kid|children|toddler|baby",
    "black dog": "black dog",
    "brown dog": "brown dog",
    "rock climbing": "climb|climbing|climber",
    "little girl": "little girl|young girl",
    "soccer ball": "soccer ball",
    "dog in the snow": "dog.* snow",
    "dog in the water": "dog.* water",
    "a man on a bike": "man .*(bike|bicycle)",
    "a dog running on the grass": "dog .*(run|runs|running) .*(grass|field)",
    "a dog with a ball in its mouth": "dog .*ball.* mouth",
}

LOWEST_COSINE = -1
NO_RIGHT_ANSWER = -1


# Choosing the captions


def sample_rows(data: Path) -> tuple[list[Row], list[Row]]:
    """Return captions of 1,000 photos and of half A's 490 clips: as many as the test files have."""
    photo_rows = read_rows(data / "flickr/train.jsonl")
    clip_rows = read_rows(data / "msrvtt/half-a-train.jsonl")
    seeded = random.Random(0)
    seeded.shuffle(clip_rows)
    seeded.shuffle(photo_rows)
    return sample_photo_captions(photo_rows), sample_clip_captions(clip_rows)


def sample_photo_captions(rows: list[Row]) -> list[Row]:
    """Choose the photos, those with Korean captions first, and a caption of each per language."""
    korean_rows = [row for row in rows if row.lang == "ko"]
    preferred = distinct_files(korean_rows)[:PHOTOS_WITH_KOREAN]
    preferred_first = list(dict.fromkeys(preferred + distinct_files(rows)))
    chosen = set(preferred_first[:PHOTOS])
    rows_of_chosen = [row for row in rows if row.media in chosen]

    captions = []
    for lang, rows_in_lang in by_language(rows_of_chosen).items():
        limit = PHOTOS if lang == "en" else CAPTIONS_IN_OTHER_LANGUAGES
        captions += first_rows_of_each_file(rows_in_lang, 1)[:limit]
    return captions


def sample_clip_captions(rows: list[Row]) -> list[Row]:
    """Return two English captions of each clip, and one in each other language."""
    captions = []
    for lang, rows_in_lang in by_language(rows).items():
        per_clip = 2 if lang == "en" else 1
        captions += first_rows_of_each_file(rows_in_lang, per_clip)
    return captions


def distinct_files(rows: list[Row]) -> list[Path]:
    """Return the rows' files, each once, in order."""
    return list(dict.fromkeys(row.media for row in rows))


def first_rows_of_each_file(rows: list[Row], count: int) -> list[Row]:
    """Return the rows without those that come after a file's first `count`."""
    kept = []
    rows_seen: Counter[Path] = Counter()
    for row in rows:
        rows_seen[row.media] += 1
        if rows_seen[row.media] <= count:
            kept.append(row)
    return kept


# Scoring them


@dataclass(frozen=True)
class ScoredCaptions:
    """Every caption's score for every file, before any bonus or penalty."""

    scores: np.ndarray  # (Q, F)
    queries: np.ndarray  # (Q, D)
    langs: np.ndarray  # (Q,)
    targets: np.ndarray  # (Q,) the number of each caption's file
    is_clip: np.ndarray  # (F,)
    frame_counts: np.ndarray  # (F,)

    @property
    def describes_clip(self) -> np.ndarray:
        """Whether each caption (Q,) is a clip's."""
        return self.is_clip[self.targets]

    def english_recall(self, scores: np.ndarray, answers: np.ndarray, is_asked: np.ndarray) -> str:
        """Return R@1 of the English captions among those asked (Q,).

        `scores` has a row for each caption, and `answers` (Q,) holds the right one's column.
        """
        is_right = np.arange(scores.shape[1]) == answers[:, None]
        is_first = ranks(scores, is_right) == 1
        return percent(is_first[is_asked & (self.langs == "en")])


def score_captions(rows: list[Row], encoder: crossview.Encoder) -> ScoredCaptions:
    """Score the captions against all of their files."""
    files = distinct_files(rows)
    items = Items(encoder)
    items.add(files)
    gallery = Gallery.of([items[items.contents[file]] for file in files])
    queries = encoder.encode_text([row.text for row in rows])
    uncorrected = Scale(pooled=True)
    return ScoredCaptions(
        scores=np.stack([Ranking(gallery, query, uncorrected).scores() for query in queries]),
        queries=queries,
        langs=np.array([row.lang for row in rows]),
        targets=np.array([files.index(row.media) for row in rows]),
        is_clip=np.array([file.suffix == ".mp4" for file in files]),
        frame_counts=gallery.counts,
    )


# Trying the constants


def try_video_bonuses(captions: ScoredCaptions) -> None:
    """Print what photos and clips lose by sharing an index. A fair bonus costs both the least."""
    targets = captions.targets
    of_clips = captions.describes_clip
    photos_only = np.where(captions.is_clip, LOWEST_COSINE, captions.scores)
    clips_only = np.where(captions.is_clip, captions.scores, LOWEST_COSINE)
    recalls = [
        captions.english_recall(photos_only, targets, ~of_clips),
        captions.english_recall(clips_only, targets, of_clips),
    ]
    print("English R@1 of photos and of clips, each kind alone:", recalls)

    has_several_frames = captions.frame_counts > 1
    for bonus in VIDEO_BONUSES:
        scores = captions.scores + bonus * has_several_frames
        recalls = [
            captions.english_recall(scores, targets, ~of_clips),
            captions.english_recall(scores, targets, of_clips),
        ]
        print(f"together, video_bonus {bonus}:", recalls)


def try_length_penalties(captions: ScoredCaptions) -> None:
    """Treat half of the clips as joined into long videos. A fair penalty suits both halves."""
    clips = np.flatnonzero(captions.is_clip)
    joined_clips = clips[::2].reshape(LONG_VIDEOS, -1)  # (long videos, clips in each)
    short_clips = clips[1::2]
    long_scores = captions.scores[:, joined_clips].max(axis=2)  # (Q, long videos)
    short_scores = captions.scores[:, short_clips]  # (Q, short clips)
    window_counts = captions.frame_counts[joined_clips].sum(axis=1) / (2 * WINDOW_FRAMES + 1)

    # The new gallery has a column for each long video, and then one for each short clip.
    column_of_file = np.full(len(captions.is_clip), NO_RIGHT_ANSWER)
    column_of_file[joined_clips] = np.arange(LONG_VIDEOS)[:, None]
    column_of_file[short_clips] = LONG_VIDEOS + np.arange(len(short_clips))
    answers = column_of_file[captions.targets]

    # A long video is a right answer only if it is found at the caption's own clip.
    target_scores = captions.scores[np.arange(len(answers)), captions.targets]
    is_best_moment = target_scores == long_scores.max(axis=1)
    moment_answers = np.where(is_best_moment, answers, NO_RIGHT_ANSWER)

    of_joined_clips = np.isin(captions.targets, joined_clips)
    of_short_clips = np.isin(captions.targets, short_clips)
    for penalty in LENGTH_PENALTIES:
        scores = np.hstack([long_scores - penalty * np.log(window_counts), short_scores])
        recalls = (
            captions.english_recall(scores, moment_answers, of_joined_clips),
            captions.english_recall(scores, answers, of_short_clips),
        )
        print(
            f"length_penalty {penalty}: R@1 of moments in long videos and of short clips:", recalls
        )


def try_lifts(captions: ScoredCaptions) -> None:
    """Print what each kind loses to the other in libraries that have far more of one."""
    own_scores = captions.scores[np.arange(len(captions.targets)), captions.targets]  # (Q,)
    of_clips = captions.describes_clip
    other_scores = captions.scores.copy()
    other_scores[np.arange(len(own_scores)), captions.targets] = LOWEST_COSINE
    for photo_count, clip_count in LOPSIDED_LIBRARIES:
        best_photos = other_scores[:, ~captions.is_clip][:, :photo_count].max(axis=1)
        best_clips = other_scores[:, captions.is_clip][:, :clip_count].max(axis=1)
        is_first_alone = own_scores > np.where(of_clips, best_clips, best_photos)
        for lift in LIFTS:
            advantage = TEXT_SCALE.video_bonus + lift
            rivals = np.where(of_clips, best_photos - advantage, best_clips + advantage)
            is_lost = is_first_alone & (own_scores <= rivals)
            losses = [percent(is_lost[~of_clips]), percent(is_lost[of_clips])]
            print(f"{photo_count} photos and {clip_count} clips, lift {lift}: they lose", losses)


def try_short_descriptions(data: Path, encoder: crossview.Encoder) -> None:
    """Print the F1 of the confident hits at each logit from which something counts as found.

    A photo is right if two of its captions say so, and is left out if just one does.
    """
    rows = by_language(read_rows(data / "flickr/train.jsonl"))["en"]
    files = distinct_files(rows)
    number_by_file = {file: number for number, file in enumerate(files)}
    items = Items(encoder)
    items.add(files)
    vectors = np.concatenate([items[items.contents[file]].vectors for file in files])  # (F, D)
    lines = (CONFIDENT_LOGITS - encoder.model.logit_bias) / np.exp(encoder.model.logit_scale)

    f1_by_length = defaultdict(list)
    for description, pattern in SHORT_DESCRIPTIONS.items():
        mentions = np.zeros(len(files), int)
        for row in rows:
            if re.search(rf"\b({pattern})s?\b", row.text.lower()):
                mentions[number_by_file[row.media]] += 1
        cosines = vectors @ encoder.encode_text([description])[0]
        line = description_line(encoder, description)
        least = np.array([replace(line, found_from=at).beside(cosines.max()) for at in lines])
        is_confident = (cosines >= least[:, None]) & (mentions != 1)  # (lines, F)
        is_right = mentions >= 2
        f1 = 2 * (is_confident & is_right).sum(axis=1) / (is_confident.sum(axis=1) + is_right.sum())
        f1_by_length[telling_word_count(encoder, description)].append(f1)

    print("logits:", CONFIDENT_LOGITS)
    for length, f1s in sorted(f1_by_length.items()):
        print(f"F1 with {length} words:", np.round(100 * np.mean(f1s, axis=0)))


def try_confident_logits(captions: ScoredCaptions, data: Path, encoder: crossview.Encoder) -> None:
    """Print how often the first hit is confident, with the photo in the index and without it."""
    all_dishes = sorted({row.media for row in read_rows(data / "dishes/train.jsonl")})
    dish_vectors = encoder.encode_images(all_dishes[::2])
    best_among_dishes = (captions.queries @ dish_vectors.T).max(axis=1)  # (Q,)
    best_among_photos = captions.scores[:, ~captions.is_clip].max(axis=1)  # (Q,)
    of_photos = ~captions.describes_clip

    print(
        "logit: percent of first hits that are confident, "
        "with the photo present / among dishes only"
    )
    for logit in CONFIDENT_LOGITS:
        least_cosine = (logit - encoder.model.logit_bias) / np.exp(encoder.model.logit_scale)
        rates = {}
        for lang in dict.fromkeys(captions.langs[of_photos].tolist()):
            is_asked = of_photos & (captions.langs == lang)
            when_present = 100 * (best_among_photos[is_asked] >= least_cosine).mean()
            when_absent = 100 * (best_among_dishes[is_asked] >= least_cosine).mean()
            rates[lang] = f"{when_present:.0f}/{when_absent:.0f}"
        print(logit, rates)


def main() -> None:
    """Try each constant in turn, with the default model."""
    data = arguments(__doc__).parse_args().data
    encoder = crossview.load_model(remember=True)
    photo_rows, clip_rows = sample_rows(data)
    captions = score_captions(photo_rows + clip_rows, encoder)
    try_video_bonuses(captions)
    try_length_penalties(captions)
    try_lifts(captions)
    try_short_descriptions(data, encoder)
    try_confident_logits(captions, data, encoder)


if __name__ == "__main__":
    main()
