"""KELIP's towers at their published sizes. Their designs are the product's own."""

from crossview.configs import ImageConfig, TextConfig

# ViT-B/32
IMAGE_CONFIG = ImageConfig(width=768, layers=12, heads=12, ffn_width=3072, output_width=512)
TEXT_CONFIG = TextConfig(
    width=512, layers=12, heads=8, ffn_width=2048, output_width=512, vocabulary=98_818
)
