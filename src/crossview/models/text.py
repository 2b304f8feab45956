"""From text as people type it to token ids."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from crossview.configs import TextConfig
from crossview.errors import CrossviewError
from crossview.models.lexicon import Lexicon

_APOSTROPHES = str.maketrans("’‘ʼ´`", "'''''")
_JOINERS = "\u200c\u200d"  # invisible, yet part of the spelling in Persian and Indic scripts
# Marks that belong to a word or a number: l'herbe, t-shirt, 3.5, 10:30.
_INNER_MARK = re.compile(r"(?<=\w)['-](?=\w)|(?<=\d)[.,:/](?=\d)")


def clean_text(text: str) -> str:
    """Lower case, composed, normal width, without punctuation between words. Combining marks stay.

    SigLIP was trained on such text; German with its capitals loses most of its accuracy.
    """
    text = unicodedata.normalize("NFKC", text.translate(_APOSTROPHES)).lower()
    inner = {match.start() for match in _INNER_MARK.finditer(text)}
    kept = []
    for place, character in enumerate(text):
        category = unicodedata.category(character)
        if category == "Cf" and character not in _JOINERS:
            continue
        is_gap = (category[0] == "P" and place not in inner) or category in ("Cc", "Cs")
        kept.append(" " if is_gap else character)
    return " ".join("".join(kept).split())


class Tokenizer:
    """Cleans text, and pads or cuts it to the tower's length. The end token always survives."""

    def __init__(self, file: Path, config: TextConfig, lexicon: Lexicon | None = None) -> None:
        self.config, self.lexicon = config, lexicon
        try:
            self._load(file)
        except Exception:  # both libraries raise bare errors
            raise CrossviewError(f"The tokenizer {file} is damaged or incomplete.") from None

    def _load(self, file: Path) -> None:
        if file.suffix == ".model":
            from sentencepiece import SentencePieceProcessor

            pieces = SentencePieceProcessor(model_proto=file.read_bytes())
            self._encode = lambda text: [*pieces.encode(text), pieces.eos_id()]
            self.piece = lambda id: pieces.decode([id])
            # The first SigLIP pads with its end token, SigLIP 2 with a token of its own.
            self._pad = pieces.eos_id() if file.name == "spiece.model" else pieces.pad_id()
        else:
            import tokenizers

            bpe = tokenizers.Tokenizer.from_file(str(file))
            bpe.no_padding()
            bpe.no_truncation()
            bpe.encode_special_tokens = True  # a typed "<eos>" is just text
            self._encode = lambda text: bpe.encode(text).ids
            self.piece = lambda id: bpe.decode([id])
            self._pad = 0

    def __call__(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Ids (B, N), and the position (B,) of the last that the tower attends to."""
        length = self.config.length
        ids = np.full((len(texts), length), self._pad, np.int64)
        ends = np.full(len(texts), length - 1, np.int64)
        for row, tokens in enumerate(map(self.ids, texts)):
            ids[row, : len(tokens)] = tokens
            if self.config.readout != "last":
                ends[row] = len(tokens) - 1
        return ids, ends

    def reading(self, text: str) -> str:
        """The text as the tower gets it."""
        return self.lexicon.glossed(clean_text(text)) if self.lexicon else clean_text(text)

    def ids(self, text: str, limit: int | None = None) -> np.ndarray:
        """Without padding: (N,)."""
        *body, end = self._encode(self.reading(text))
        return np.array(
            [*body[: min(limit or self.config.length, self.config.length) - 1], end], np.int64
        )
