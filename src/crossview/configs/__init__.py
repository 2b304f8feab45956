"""The shapes of a model's parts. Plain data, so that reading it costs no torch import."""

from crossview.configs.networks import (
    CclmConfig,
    FusionConfig,
    JsFusionConfig,
    LexiconConfig,
    MultiLevelConfig,
    NetworkConfig,
)
from crossview.configs.towers import (
    FeatureLayer,
    FinalTokens,
    ImageConfig,
    Levels,
    Merged,
    SwinConfig,
    TextConfig,
    TowerConfig,
)

PartConfig = ImageConfig | TextConfig | LexiconConfig | NetworkConfig

_CONFIGS: list[type[PartConfig]] = [
    ImageConfig,
    SwinConfig,
    TextConfig,
    LexiconConfig,
    CclmConfig,
    FusionConfig,
    JsFusionConfig,
    MultiLevelConfig,
]
# By the name that a model folder gives them.
DESIGNS = {config.design: config for config in _CONFIGS}

__all__ = [
    "DESIGNS",
    "CclmConfig",
    "FeatureLayer",
    "FinalTokens",
    "FusionConfig",
    "ImageConfig",
    "JsFusionConfig",
    "Levels",
    "LexiconConfig",
    "Merged",
    "MultiLevelConfig",
    "NetworkConfig",
    "PartConfig",
    "SwinConfig",
    "TextConfig",
    "TowerConfig",
]
