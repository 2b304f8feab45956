"""The published sizes of KELIP's towers. The networks themselves are those of `crossview.nn`."""

from crossview.configs import ImageConfig, TextConfig

# ViT-B/32, which has 87,849,216 parameters.
IMAGE_CONFIG = ImageConfig(
    width=768,
    layers=12,
    heads=12,
    ffn_width=3072,
    output_width=512,
)

# A causal Transformer in the style of GPT-2, which has 88,726,016 parameters.
TEXT_CONFIG = TextConfig(
    width=512,
    layers=12,
    heads=8,
    ffn_width=2048,
    output_width=512,
    vocabulary=98_818,  # one for both Korean and English
)
