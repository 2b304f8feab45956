"""Speech to text with Whisper, in the language that is spoken. What it is unsure of is dropped."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tokenizers
import torch

from crossview.media.spectra import FRAMES_A_SECOND, RATE
from crossview.media.subtitles import Cue
from crossview.media.voices import Window
from crossview.models.sources import find_folder, speech_model
from crossview.models.transformers_models import WHISPER_STEPS_A_SECOND, pretrained, whisper_states

MAX_TOKENS = 220  # in a window
CUE_TOKENS = 24  # a longer sentence is cut at the next space or comma
PAUSE_S = 1.5  # ends a cue too, as Whisper may run two sentences together
MIN_LOG_PROBABILITY = -1.0  # a token's, on average over a cue
MAX_NO_SPEECH, SURE_LOG_PROBABILITY = (
    0.5,
    -0.4,
)  # a window that seems to hold no speech has to be this sure
_LOOP = re.compile(r"(.{3,}?)\1{3}")
_FRAMES_A_STEP = FRAMES_A_SECOND // WHISPER_STEPS_A_SECOND


class Token(NamedTuple):
    id: int
    log_probability: float
    time_s: float


class Transcriber:
    def __init__(self) -> None:
        name = speech_model()
        # Only the plain attention returns its weights, which tell when each token was said.
        self._model = pretrained(
            name, "whisper", "WhisperForConditionalGeneration", attn_implementation="eager"
        )
        self._tokenizer = tokenizers.Tokenizer.from_file(str(find_folder(name) / "tokenizer.json"))

    def __call__(self, window: Window) -> list[Cue]:
        """Each window is heard on its own: given earlier text, Whisper carries its inventions forward."""
        cues: list[Cue] = []
        for tokens in self._sentences(self._tokens(window)):
            text = self._text(tokens).strip()
            is_sure = np.mean([token.log_probability for token in tokens]) >= MIN_LOG_PROBABILITY
            if (
                is_sure
                and not _LOOP.search(text)
                and re.search(r"\w", text)
                and not (cues and cues[-1].text == text)
            ):
                # Medians, as a single token's attention may stray.
                first, last = (
                    float(np.median([token.time_s for token in end]))
                    for end in (tokens[:3], tokens[-3:])
                )
                cues.append(
                    Cue(max(0.0, first - 0.6), min(max(first, last) + 0.6, window.end_s), text)
                )
        return cues

    def _tokens(self, window: Window, halvings: int = 2) -> list[Token]:
        """Some scripts take so many tokens that half a minute does not fit."""
        tokens, middle = (
            self._decode(window) if len(window.times_s) else [],
            len(window.times_s) // 2,
        )
        if len(tokens) < MAX_TOKENS or not halvings or _LOOP.search(self._text(tokens)):
            return tokens
        samples, times = (
            np.split(window.samples, [middle * RATE // FRAMES_A_SECOND]),
            np.split(window.times_s, [middle]),
        )
        return [
            token
            for half in zip(samples, times)
            for token in self._tokens(Window(*half, window.end_s), halvings - 1)
        ]

    @torch.no_grad()
    def _decode(self, window: Window) -> list[Token]:
        """Greedily."""
        model, config = self._model, self._model.generation_config
        heard, cache = (whisper_states(model, window.samples),), None
        steps = max(1, len(window.times_s) // _FRAMES_A_STEP)

        def step(ids: list[int]) -> tuple[torch.Tensor, float]:
            nonlocal cache
            inputs = {"decoder_input_ids": torch.tensor([ids], device=model.device), "cache": cache}
            output = model(encoder_outputs=heard, use_cache=True, output_attentions=True, **inputs)
            cache = output.cache
            looks = [
                output.cross_attentions[layer][0, head, -1, :steps]
                for layer, head in config.alignment_heads
            ]
            return output.logits[0, -1], window.times_s[
                _FRAMES_A_STEP * int(torch.stack(looks).mean(dim=0).argmax())
            ]

        logits, _ = step([config.decoder_start_token_id])
        no_speech = logits.softmax(dim=0)[config.no_timestamps_token_id - 1].item()
        prompt, tokens = [config.no_timestamps_token_id], list[Token]()
        if config.is_multilingual:
            prompt = [
                max(config.lang_to_id.values(), key=logits.__getitem__),
                config.task_to_id["transcribe"],
                *prompt,
            ]
        while len(tokens) < MAX_TOKENS:
            logits, time_s = step([tokens[-1].id] if tokens else prompt)
            logits[config.suppress_tokens] = -torch.inf
            log_probability, id = logits[: config.eos_token_id + 1].log_softmax(dim=0).max(dim=0)
            if id == config.eos_token_id:
                break
            tokens.append(Token(int(id), log_probability.item(), time_s))
        is_sure = (
            tokens and np.mean([token.log_probability for token in tokens]) >= SURE_LOG_PROBABILITY
        )
        return tokens if no_speech <= MAX_NO_SPEECH or is_sure else []

    def _sentences(self, tokens: list[Token]) -> Iterator[list[Token]]:
        first = 0
        for stop in range(1, len(tokens) + 1):
            text, following = self._text(tokens[first:stop]), self._text(tokens[stop : stop + 1])
            is_gap = following.startswith(" ") or text.endswith(tuple("。！？，、"))
            before, after = (
                [t.time_s for t in side]
                for side in (tokens[first:stop][-3:], tokens[stop : stop + 3])
            )
            is_pause = (
                len(before) == len(after) == 3
                and min(after[0], np.median(after)) - np.median(before) > PAUSE_S
            )
            is_end = text.endswith(tuple(".!?。！？")) or is_pause or stop - first >= CUE_TOKENS
            if stop == len(tokens) or (is_gap and is_end):
                yield tokens[first:stop]
                first = stop

    def _text(self, tokens: list[Token]) -> str:
        return self._tokenizer.decode([token.id for token in tokens])
