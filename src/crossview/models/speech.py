"""Speech to text with Whisper, in the language that is spoken. What it is unsure of is dropped.

This needs the speech extra.
"""

import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from crossview.errors import require_extra
from crossview.media.spectra import FRAMES_A_SECOND, RATE
from crossview.media.subtitle_formats import Cue
from crossview.media.voices import SpeechWindow
from crossview.models.sources import find_folder, speech_model
from crossview.models.transformers_models import (
    WHISPER_STEPS_A_SECOND,
    on_chosen_device,
    whisper_states,
)

if TYPE_CHECKING:  # the extra is imported only after `Transcriber` has checked for it
    from torch import Tensor

MAX_TOKENS = 220  # in a window
CUE_TOKENS = 24  # a longer sentence is split at the next space or comma
PAUSE_S = 1.5  # ends a cue too, as Whisper may run two sentences together
MIN_LOG_PROBABILITY = -1.0  # of a token, on average over a cue
MAX_NO_SPEECH = 0.5  # a window that is likelier than this to hold no speech...
SURE_LOG_PROBABILITY = -0.4  # ...is kept only if its tokens are this sure

_CUE_MARGIN_S = 0.6
_TOKENS_FOR_A_TIME = 3  # a time is their median, as a single token's attention may stray
_MAX_HALVINGS = 2
_FRAMES_A_STEP = FRAMES_A_SECOND // WHISPER_STEPS_A_SECOND
_LOOP = re.compile(r"(.{3,}?)\1{3}")  # Whisper is stuck, and says the same again and again
_SENTENCE_ENDS = tuple(".!?。！？")
_MARKS_WITHOUT_SPACE = tuple("。！？，、")


class Token(NamedTuple):
    """One token of a transcript, with how sure Whisper is of it and when it was said."""

    id: int
    log_probability: float
    time_s: float


class Transcriber:
    """Turns windows of a recording into cues, with the model that `speech_model` names."""

    def __init__(self) -> None:
        require_extra("speech", "Transcribing speech")

        import tokenizers

        name = speech_model()
        # Only the plain attention returns its weights, which tell when each token was said.
        self._whisper = on_chosen_device(
            name, "whisper", "WhisperForConditionalGeneration", attn_implementation="eager"
        )
        self._tokenizer = tokenizers.Tokenizer.from_file(str(find_folder(name) / "tokenizer.json"))

    def __call__(self, window: SpeechWindow) -> list[Cue]:
        """Return the cues of one window.

        Each window is heard on its own: given earlier text, Whisper carries its inventions forward.
        """
        cues: list[Cue] = []
        for sentence in self._sentences(self._tokens(window)):
            text = self._text(sentence).strip()
            is_sure = _mean_log_probability(sentence) >= MIN_LOG_PROBABILITY
            has_words = re.search(r"\w", text) is not None
            is_repeated = len(cues) > 0 and cues[-1].text == text
            if is_sure and has_words and not is_repeated and not _LOOP.search(text):
                cues.append(_timed_cue(sentence, text, window))
        return cues

    def _tokens(self, window: SpeechWindow, halvings: int = _MAX_HALVINGS) -> list[Token]:
        """Transcribe a window, in halves if its tokens do not fit, as in some scripts."""
        if len(window.times_s) == 0:
            return []
        tokens = self._whisper.run(lambda model: _decode(model, window))
        if len(tokens) < MAX_TOKENS or halvings == 0 or _LOOP.search(self._text(tokens)):
            return tokens
        first, second = _halves(window)
        return self._tokens(first, halvings - 1) + self._tokens(second, halvings - 1)

    def _sentences(self, tokens: list[Token]) -> Iterator[list[Token]]:
        """Split a transcript into runs of tokens that each make one cue."""
        start = 0
        for stop in range(1, len(tokens) + 1):
            sentence = tokens[start:stop]
            following = tokens[stop:]
            if not following or self._ends_here(sentence, following):
                yield sentence
                start = stop

    def _ends_here(self, sentence: list[Token], following: list[Token]) -> bool:
        text = self._text(sentence)
        next_text = self._text(following[:1])
        is_between_words = next_text.startswith(" ") or text.endswith(_MARKS_WITHOUT_SPACE)
        if not is_between_words:
            return False
        is_long = len(sentence) >= CUE_TOKENS
        return text.endswith(_SENTENCE_ENDS) or is_long or _is_pause(sentence, following)

    def _text(self, tokens: list[Token]) -> str:
        return self._tokenizer.decode([token.id for token in tokens])


def _halves(window: SpeechWindow) -> tuple[SpeechWindow, SpeechWindow]:
    middle_frame = len(window.times_s) // 2
    middle_sample = middle_frame * RATE // FRAMES_A_SECOND
    first = SpeechWindow(
        window.samples[:middle_sample], window.times_s[:middle_frame], window.end_s
    )
    second = SpeechWindow(
        window.samples[middle_sample:], window.times_s[middle_frame:], window.end_s
    )
    return first, second


def _timed_cue(sentence: list[Token], text: str, window: SpeechWindow) -> Cue:
    first_s = _median_time_s(sentence[:_TOKENS_FOR_A_TIME])
    last_s = _median_time_s(sentence[-_TOKENS_FOR_A_TIME:])
    start_s = max(0.0, first_s - _CUE_MARGIN_S)
    end_s = min(max(first_s, last_s) + _CUE_MARGIN_S, window.end_s)
    return Cue(start_s, end_s, text)


def _is_pause(sentence: list[Token], following: list[Token]) -> bool:
    if min(len(sentence), len(following)) < _TOKENS_FOR_A_TIME:
        return False
    stopped_s = _median_time_s(sentence[-_TOKENS_FOR_A_TIME:])
    resumed_s = min(following[0].time_s, _median_time_s(following[:_TOKENS_FOR_A_TIME]))
    return resumed_s - stopped_s > PAUSE_S


def _median_time_s(tokens: list[Token]) -> float:
    return float(np.median([token.time_s for token in tokens]))


def _mean_log_probability(tokens: list[Token]) -> float:
    return float(np.mean([token.log_probability for token in tokens]))


class _WhisperDecoder:
    """Whisper's decoder on one window. It remembers the tokens that it has been fed."""

    def __init__(self, model: Any, window: SpeechWindow) -> None:
        self._model = model
        self._times_s = window.times_s
        self._encoder_outputs = (whisper_states(model, window.samples),)
        self._heard_steps = max(1, len(window.times_s) // _FRAMES_A_STEP)  # the rest is padding
        self._cache = None

    def feed(self, ids: list[int]) -> tuple["Tensor", float]:
        """Return the logits of the token after these, and the time at which it is said."""
        import torch

        with torch.no_grad():
            output = self._model(
                encoder_outputs=self._encoder_outputs,
                decoder_input_ids=torch.tensor([ids], device=self._model.device),
                cache=self._cache,
                use_cache=True,
                output_attentions=True,
            )
        self._cache = output.cache

        # The checkpoint names the heads whose attention follows the sound.
        attentions = [
            output.cross_attentions[layer][0, head, -1, : self._heard_steps]
            for layer, head in self._model.generation_config.alignment_heads
        ]
        step = int(torch.stack(attentions).mean(dim=0).argmax())
        return output.logits[0, -1], self._times_s[step * _FRAMES_A_STEP]


def _decode(model: Any, window: SpeechWindow) -> list[Token]:
    """Take the likeliest token at each step. Returns none if the window seems to hold no speech."""
    config = model.generation_config
    decoder = _WhisperDecoder(model, window)

    first_logits, _ = decoder.feed([config.decoder_start_token_id])
    no_speech_id = config.no_timestamps_token_id - 1
    no_speech = first_logits.softmax(dim=0)[no_speech_id].item()

    tokens: list[Token] = []
    next_ids = _prompt(config, first_logits)
    while len(tokens) < MAX_TOKENS:
        logits, time_s = decoder.feed(next_ids)
        logits[config.suppress_tokens] = -math.inf
        text_logits = logits[: config.eos_token_id + 1]  # the later ids are special tokens
        log_probability, token_id = text_logits.log_softmax(dim=0).max(dim=0)
        if token_id == config.eos_token_id:
            break
        tokens.append(Token(int(token_id), log_probability.item(), time_s))
        next_ids = [int(token_id)]

    if no_speech <= MAX_NO_SPEECH:
        return tokens
    if tokens and _mean_log_probability(tokens) >= SURE_LOG_PROBABILITY:
        return tokens
    return []


def _prompt(config: Any, first_logits: "Tensor") -> list[int]:
    """Return the ids that ask for a transcript without timestamps, in the likeliest language."""
    if not config.is_multilingual:
        return [config.no_timestamps_token_id]
    language = max(config.lang_to_id.values(), key=lambda token_id: float(first_logits[token_id]))
    return [language, config.task_to_id["transcribe"], config.no_timestamps_token_id]
