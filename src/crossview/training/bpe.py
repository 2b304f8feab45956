"""One byte-level BPE for all languages, so that no text is unknown."""

from collections.abc import Iterable

from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from crossview.errors import UsageError

SPECIAL_TOKENS = ["<pad>", "<start>", "<end>"]


def train_bpe(texts: Iterable[str], vocabulary: int) -> Tokenizer:
    """At most `vocabulary` tokens; fewer when the texts run out of pairs that occur twice."""
    if vocabulary < 256 + len(SPECIAL_TOKENS):
        raise UsageError(
            f"A vocabulary needs at least {256 + len(SPECIAL_TOKENS)} tokens, to hold every byte."
        )
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(
        add_prefix_space=True
    )  # a word is the same at the start
    tokenizer.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", left=1)])
    trainer = trainers.BpeTrainer(
        vocab_size=vocabulary,
        min_frequency=2,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<start> $A <end>",
        special_tokens=[(token, SPECIAL_TOKENS.index(token)) for token in SPECIAL_TOKENS[1:]],
    )
    return tokenizer
