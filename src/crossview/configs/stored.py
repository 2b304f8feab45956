"""How a part's configuration is written to a model folder, and into the part's fingerprint.

Users' vectors are filed under fingerprints, so what is written must never change. It is therefore
spelled out beside each class, and does not follow from the names in the code.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True)
class StoredConfig:
    """The base of every part's configuration.

    To add a field, give it a default that means what the design did before, and leave it out of
    `stored_fields`: it is then written only where it has another value. To rename a field, enter
    it in `renamed_fields`.
    """

    design: ClassVar[str]  # the name of the design in a model folder
    stored_fields: ClassVar[tuple[str, ...]]  # the keys that are always written, in order
    renamed_fields: ClassVar[Mapping[str, str]] = {}  # from stored key to present name

    def to_json(self) -> dict[str, Any]:
        """Return the fields under their stored keys."""
        saved = {}
        for key in self.stored_fields:
            field_name = self.renamed_fields.get(key, key)
            saved[key] = getattr(self, field_name)

        stored_keys = {name: key for key, name in self.renamed_fields.items()}
        for field in fields(self):
            value = getattr(self, field.name)
            if value != field.default:
                key = stored_keys.get(field.name, field.name)
                saved[key] = value
        return saved

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        """Return the configuration that `to_json` wrote."""
        values = {}
        for key, value in saved.items():
            field_name = cls.renamed_fields.get(key, key)
            values[field_name] = _with_tuples(value)
        return cls(**values)

    def build_module(self) -> "nn.Module":
        """Return a torch module of this shape, with new weights.

        Each method's design overrides this, and imports torch only inside it. Call it through
        `models.modules.new_module`, which also knows the product's own two towers.
        """
        raise NotImplementedError


def _with_tuples(value: Any) -> Any:
    """Turn JSON's lists back into tuples, at any depth."""
    if isinstance(value, list):
        return tuple(_with_tuples(item) for item in value)
    return value
