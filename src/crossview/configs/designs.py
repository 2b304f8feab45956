"""Finding a part's configuration class by the name of its design in a model folder."""

from crossview.configs.networks import DictionaryConfig, LexiconConfig, NetworkConfig
from crossview.configs.towers import ImageConfig, TextConfig
from crossview.method_registry import METHOD_DESIGNS, load_from_method

PartConfig = ImageConfig | TextConfig | LexiconConfig | DictionaryConfig | NetworkConfig

_PRODUCT_DESIGNS: dict[str, type[PartConfig]] = {
    ImageConfig.design: ImageConfig,
    TextConfig.design: TextConfig,
    LexiconConfig.design: LexiconConfig,
    DictionaryConfig.design: DictionaryConfig,
}
DESIGNS = (*_PRODUCT_DESIGNS, *METHOD_DESIGNS)


def config_class(design: str) -> type[PartConfig]:
    """Return a design's configuration class, importing its method if it has one.

    An unknown name raises KeyError.
    """
    if design in _PRODUCT_DESIGNS:
        return _PRODUCT_DESIGNS[design]
    return load_from_method(METHOD_DESIGNS[design], f"A model with a {design} part")
