"""Changing an index's model."""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from crossview.errors import CrossviewError
from crossview.index.catalog import Catalog
from crossview.index.scan import Failure, Scan
from crossview.index.store import Settings, Store
from crossview.models.encoder import Encoder
from crossview.models.folders import save_model
from crossview.models.parts import Model
from crossview.progress import say
from crossview.storage import digest, read_json


@dataclass(frozen=True)
class Adoption:
    model: str
    changed: list[str]  # the parts that differ from before
    encoded: int = 0  # files that a new image part had to encode
    failed: list[Failure] = field(default_factory=list)


def settings_for(store: Store, model: Model) -> Settings:
    """The index keeps its own copy of a trained model, so that it outlives the folder that it came from."""
    location = model.name
    if not model.is_checkpoint:
        location = f"./models/{digest([part.fingerprint for part in model.parts.values()], model.logit_scale)}"
        if not (store.folder / location / "config.json").exists():
            save_model(store.folder / location, model, {})
    return Settings(location, model.name, {name: part.fingerprint for name, part in model.parts.items()})


def adopt(store: Store, encoder: Encoder, force: bool) -> Adoption:
    """Call it with the writer's lock. Until its last write, readers go on with the old model and vectors."""
    model = encoder.model
    encoder.encode_text(["a test"])  # it has a text part, which runs, and the first search need not prepare it
    _check_report(model, force)
    old = store.settings()
    if old and model.base and all(part is model.base.parts[name] for name, part in model.parts.items()):
        say(f"{model.name} supplies no part, as its training gained nothing.")
        return Adoption(old.model_name, [])
    new = settings_for(store, model)
    store.create_tables(new.fingerprint, encoder.width)
    if old is None:
        store.save_settings(new)
        return Adoption(model.name, list(model.parts))

    adoption = Adoption(model.name, [name for name in new.parts if new.parts[name] != old.parts.get(name)])
    for name in adoption.changed:
        if model.base and model.parts[name] is model.base.parts[name] and _is_tuned(store, old, name):
            say(f"The tuned {name} part of {old.model_name} does not fit: {model.name} was trained without it.")
    if "image" in adoption.changed:
        adoption = _encode_again(Catalog(store, old), encoder, adoption, force)
    previous = [old.model, old.model_name] if old.model != new.model else old.previous
    store.save_settings(replace(new, roots=old.roots, previous=previous))
    for copy in store.folder.glob("models/*"):
        if f"./models/{copy.name}" not in (new.model, *(previous or [])):
            shutil.rmtree(copy, ignore_errors=True)
    return adoption


def _check_report(model: Model, force: bool) -> None:
    report = Path(model.name, "report.json")
    if not force and report.is_file() and read_json(report).get("verdict") == "worse":
        raise CrossviewError(
            f"{model.name} measured worse than the model that it started from; --force uses it anyway."
        )


def _is_tuned(store: Store, settings: Settings, part: str) -> bool:
    return settings.model.startswith("./") and (store.folder / settings.model / f"{part}.safetensors").exists()


def _encode_again(catalog: Catalog, encoder: Encoder, adoption: Adoption, force: bool) -> Adoption:
    store, roots = catalog.store, catalog.settings.roots

    def lacking() -> dict[str, int]:
        """By root: its files that have no vector of the new part."""
        encoded = store.encoded(encoder.model.image.fingerprint)
        counts = {root.id: len({place.content for place in catalog.present(root)} - encoded) for root in roots}
        return {
            root.path + ("" if catalog.is_online(root) else " (offline)"): counts[root.id]
            for root in roots
            if counts[root.id]
        }

    if not (needed := lacking()):
        return adoption
    say(
        f"The new image part has to encode {sum(needed.values()):,} files again, from {', '.join(needed)}. "
        "That takes about as long as indexing them did; searches go on with the old model meanwhile."
    )
    report = Scan(catalog, encoder).run([(root, "") for root in roots])
    if (needed := lacking()) and not force:
        raise CrossviewError(
            f"The old model stays, as {sum(needed.values()):,} files in {', '.join(needed)} could not be "
            "read; connect the drives and run this again, or add --force to search without those files "
            "until then."
        )
    return replace(adoption, encoded=report.encoded, failed=report.failed)
