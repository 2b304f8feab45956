"""How a part's configuration is written to a model folder, and into the part's fingerprint.

Users' vectors are filed under fingerprints, so what is written must never change. It is therefore
spelled out beside each class, and does not follow from the names in the code.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self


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
        saved = {
            key: getattr(self, self.renamed_fields.get(key, key)) for key in self.stored_fields
        }
        key_of = {name: key for key, name in self.renamed_fields.items()}
        for field in fields(self):
            value = getattr(self, field.name)
            if value != field.default:
                saved[key_of.get(field.name, field.name)] = value
        return saved

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        values = {
            cls.renamed_fields.get(key, key): _with_tuples(value) for key, value in saved.items()
        }
        return cls(**values)


def _with_tuples(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(_with_tuples(item) for item in value)
    return value
