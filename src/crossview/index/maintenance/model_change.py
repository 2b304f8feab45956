"""Changing an index's model."""

import shutil
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

from crossview.errors import CrossviewError, Failure
from crossview.index.extract.registry import table_schemas
from crossview.index.ingest.catalog import Catalog
from crossview.index.ingest.scan import Scan
from crossview.index.pipeline.cluster import Cluster
from crossview.index.store.store import IndexSettings, Store
from crossview.models.encoder import Encoder
from crossview.models.folders import save_model
from crossview.models.health import model_problems
from crossview.models.parts import AddedPart, LexiconPart, Model, largest_regions
from crossview.models.sources import find_model
from crossview.progress import say
from crossview.storage import digest, make_folder, read_json, sync_folder


@dataclass(frozen=True)
class Adoption:
    model: str
    changed: list[str]  # the parts that differ from before
    encoded: int = 0  # files that a new image part or reranker had to encode
    failed: list[Failure] = field(default_factory=list)


def settings_for(store: Store, encoder: Encoder) -> IndexSettings:
    """The index keeps its own copy of a trained model, so that it outlives the folder that it came from."""
    model, location = encoder.model, encoder.model.name
    if not model.is_checkpoint:
        location = f"./models/{digest([part.fingerprint for part in model.parts.values()], model.logit_scale)}"
        if not _is_sound_copy(store.folder / location):
            _write_copy(store.folder / location, model)
    parts = {name: part.fingerprint for name, part in model.parts.items()} | {
        "image": encoder.fingerprint
    }
    return IndexSettings(location, model.name, parts, fast=encoder.fast)


def _is_sound_copy(copy: Path) -> bool:
    try:
        return not model_problems(find_model(copy))
    except CrossviewError:
        return False


def _write_copy(copy: Path, model: Model) -> None:
    """Write or mend the copy. On return, its files and their names are on the disk."""
    # The model may be reading its sound parts from this very copy, so a draft comes first.
    draft = copy.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        save_model(draft, model, {})
        make_folder(copy)
        config_last = sorted(draft.iterdir(), key=lambda file: file.name == "config.json")
        for file in config_last:
            file.replace(copy / file.name)
        sync_folder(copy)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def composed(store: Store, new: Model) -> Model:
    """The index's model, with the parts that `new` supplies in place of its own."""
    settings = store.settings()
    if new.is_checkpoint or not settings:
        return new
    try:
        old = find_model(store.model_location(settings.model), spare=new)
    except CrossviewError:  # a model that is lost must not keep a new one out
        lost = sorted(settings.parts.keys() - new.parts.keys())
        if lost:
            say(
                f"The index's model cannot be read; `crossview use` the folders of these parts too: {', '.join(lost)}."
            )
        return new
    supplied = {
        name: part
        for name, part in new.parts.items()
        if not new.base or part is not new.base.parts.get(name)
    }
    for name in supplied.keys() & old.parts.keys():
        if name.endswith("reranker") and new.network(name).config.weight == 0:  # it gained nothing
            del supplied[name]
    added = {name: part for name, part in supplied.items() if isinstance(part, AddedPart)}
    if not supplied:
        say(f"{new.name} supplies no part, as its training gained nothing.")
        return replace(old, name=settings.model_name if not old.is_checkpoint else old.name)
    # Towers were trained against each other, so they come as a pair.
    keeps_towers = added.keys() == supplied.keys() and all(
        part.fits(old.parts) for part in added.values()
    )
    source = old if keeps_towers else new
    parts = {name: source.parts[name] for name in ("image", "text") if name in source.parts} | added
    for name, part in old.parts.items():
        if isinstance(part, AddedPart) and name not in parts and part.fits(parts):
            parts[name] = part
        elif (
            isinstance(part, LexiconPart)
            and isinstance(own := parts.get(name), LexiconPart)
            and part.fits(parts)
        ):
            parts[name] = own.after(part)
        elif (
            name not in supplied
            and _is_tuned(store, settings, name)
            and parts.get(name) is not part
        ):
            say(
                f"The tuned {name} part of {settings.model_name} does not fit: {new.name} was trained without it."
            )
    return Model(
        new.name,
        parts,
        source.logit_scale,
        source.logit_bias,
        source if source.is_checkpoint else source.base,
    )


def adopt(store: Store, encoder: Encoder, force: bool, cluster: Cluster | None = None) -> Adoption:
    """Call it with the writer's lock. Until the settings are saved, readers go on with the old model and vectors."""
    model = encoder.model
    encoder.encode_text(
        ["a test"]
    )  # it has a text part, which runs, and the first search need not prepare it
    _check_report(model, force)
    old = store.settings()
    new = settings_for(store, encoder)
    store.create_tables(table_schemas(store, encoder))
    if old is None:
        store.save_settings(new)
        return Adoption(model.name, list(model.parts))

    changed = [name for name in new.parts | old.parts if new.parts.get(name) != old.parts.get(name)]
    adoption = Adoption(model.name, changed)
    if "image" in adoption.changed:
        adoption = _encode_again(Catalog(store, old), encoder, adoption, force, cluster)
    previous = [old.model, old.model_name] if old.model != new.model else old.previous
    store.save_settings(
        new := replace(new, roots=old.roots, forgotten=old.forgotten, previous=previous)
    )
    for copy in store.folder.glob("models/*"):
        if f"./models/{copy.name}" not in (new.model, *(previous or [])):
            shutil.rmtree(copy, ignore_errors=True)
    if (
        "photo_reranker" in changed and model.kept_tokens
    ) or "clip_descriptor" in model.parts.keys() & changed:
        say(
            "A new part has to read the files again. Searches work meanwhile, and any scan goes on with this."
        )
        report = Scan(Catalog(store, new), encoder).run_on_all_roots()
        return replace(adoption, encoded=adoption.encoded + report.encoded, failed=report.failed)
    if (
        (reranker := model.reranker("photo"))
        and reranker.config.weight != 0
        and not model.kept_tokens
    ):
        side = largest_regions(model.image.config)
        say(
            f"The photo reranker reads more than an index keeps, so only eval uses it; train with regions={side}."
        )
    return adoption


def _check_report(model: Model, force: bool) -> None:
    report = Path(model.name, "report.json")
    if force or not report.is_file():
        return
    try:
        verdict = read_json(report).get("verdict")
    except ValueError:
        raise CrossviewError(
            f"{report} is damaged, so the model's verdict is unknown; --force uses it anyway."
        ) from None
    if verdict == "worse":
        raise CrossviewError(
            f"{model.name} measured worse than the model that it started from; --force uses it anyway."
        )


def _is_tuned(store: Store, settings: IndexSettings, part: str) -> bool:
    return (
        settings.model.startswith("./")
        and (store.folder / settings.model / f"{part}.safetensors").exists()
    )


def _encode_again(
    catalog: Catalog, encoder: Encoder, adoption: Adoption, force: bool, cluster: Cluster | None
) -> Adoption:
    store, roots = catalog.store, catalog.settings.roots

    def lacking() -> dict[str, int]:
        """By root: its files that have no vector of the new part."""
        encoded = store.finished_contents(encoder.fingerprint)
        counts = {
            root.id: len({entry.content for entry in catalog.present(root)} - encoded)
            for root in roots
        }
        return {
            root.path + ("" if catalog.is_online(root) else " (offline)"): counts[root.id]
            for root in roots
            if counts[root.id]
        }

    if not (needed := lacking()):
        return adoption
    say(
        f"This has to encode {sum(needed.values()):,} files again, from {', '.join(needed)}. "
        "That takes about as long as indexing them did; searches go on with the old model meanwhile."
    )
    report = Scan(catalog, encoder, cluster=cluster).run_on_all_roots()
    if (needed := lacking()) and not force:
        raise CrossviewError(
            f"The old model stays, as {sum(needed.values()):,} files in {', '.join(needed)} could not be "
            "read; connect the drives and run this again, or add --force to search without those files "
            "until then."
        )
    return replace(adoption, encoded=report.encoded, failed=report.failed)
