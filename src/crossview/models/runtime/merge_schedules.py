"""How many tokens are merged before each block of SigLIP's image tower. benchmarks/merging.py searches them."""

from crossview.configs import ImageConfig, Merged
from crossview.errors import UsageError

_TOKENS = 196
DEFAULT = (0, 0, 0, 0, 0, 0, 0, 24, 0, 48, 24, 0)
FAST = (0, 16, 16, 16, 16, 16, 16, 16, 16, 16, 0, 0)
FAST_TRADE = (
    "--fast is about a third faster, and puts the right photo first less often: by 2 points in 55."
)


def can_merge(config: ImageConfig) -> bool:
    return config.readout == "attention"


def default_merging(config: ImageConfig) -> Merged | None:
    """Only for the shape that it was searched on."""
    is_alike = can_merge(config) and (config.layers, _tokens(config)) == (len(DEFAULT), _TOKENS)
    return Merged(DEFAULT) if is_alike else None


def fast_merging(config: ImageConfig) -> Merged:
    """For any SigLIP, in proportion to its depth and its number of tokens."""
    if not can_merge(config):
        raise UsageError("--fast works with SigLIP models only.")
    counts, left = [], _tokens(config)
    for block in range(config.layers):
        share = sum(FAST[: (block + 1) * len(FAST) // config.layers]) / _TOKENS
        counts.append(min(left - round(_tokens(config) * (1 - share)), left // 2))
        left -= counts[-1]
    return Merged(tuple(counts))


def _tokens(config: ImageConfig) -> int:
    return (config.image_size // config.patch_size) ** 2
